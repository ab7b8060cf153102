site: eu west
connections:
  temporal: temporal.internal
  redis: ${FEEDER_TEST_UNSET}
pipelines:
  users:
    kind: features
    source: {file: users.csv, format: CSV}
    target: {connection: cache}
    key: user_id
    wait: 4
    scedule: "0 2 * * *"
    validate:
      max_drop: 20%
      null_rate: {country: 0.01}
    wait: 5h
  movies:
    kind: rules
serving: {scenes: {default: {recall: populr}}}
