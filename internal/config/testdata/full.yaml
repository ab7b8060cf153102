# Every key of a features pipeline, für München.
site: eu-1
ledger: books
connections:
  temporal: {address: temporal.internal:7233, namespace: feeds}
  redis: redis://app:pa55@redis.internal:6380/2
  books:
    kind: redis
    address: local
  elasticsearch: https://search.internal:9200
  milvus: local
  kafka: [kafka-1:9092, kafka-2:9092]

pipelines:
  users:
    kind: features
    source: {file: lake/users/dt=*, format: csv, marker: _DONE, separator: ";", encoding: GB18030, zone: Asia/Shanghai}
    target: {name: "people:é", connection: redis}
    key: [user_id, region]
    select:
      - age
      - country
      - tags
    columns: {user_id: int64, age: int64, tags: list<string>}
    covers: {partition: dt, through: start_of_day, lag: 1d, zone: UTC}
    schedule: {cron: "0 2 * * *", zone: Europe/Berlin}
    wait: 4h  # then the run fails
    freshness: 1d6h
    confirm: {url: http://serve.internal:8080}
    keep: {versions: 3, dead_letters: 5_000}
    validate:
      row_count: {min: 10, max_drop: 20%, max_growth: 150%}
      invalid_rows: 0.7%
      duplicate_keys: 0
      max_lost: 30%
      max_changed: 50%
      null_rate: {country: 1%}
      range: {age: {min: -1, max: 1.2e2}}
      drift: {age: 0.2}
    budget:
      load: {attempt: 10m, stall: 1m, total: 45m, attempts: 5, backoff: 1s, max_backoff: 1m}
