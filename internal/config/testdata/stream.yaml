connections:
  temporal: local
  redis: local
  kafka: {address: local, schema_registry: "http://u:p@registry:8081/"}
  cms: {kind: kafka, address: "a:1, b:2", username: app, password: pw, mechanism: scram-sha-512, tls: true}
  online: {kind: feature_server, url: "https://serve:8080/", token: 0123456789abcdef}
serving:
  publish_token: ${PUBLISH_TOKEN}
pipelines:
  users:
    kind: features
    source: {file: lake/users/dt=*}
    target: {connection: online}
    key: user_id
    schedule: "0 2 * * *"
    realtime:
      source: {kafka: user-events, envelope: none, zone: Europe/Berlin}
      time: event_time
      arrival: meta.seen_at
      id: [session, seq]
      fields: {user_id: user.id}
      sum: clicks
      latest: [last_genre]
      recent:
        seen: {from: movie_id, max: 200}
        liked: movie.id
        query:
      columns: {clicks: int64, seen: list<string>}
      expire: 1h
      late: compensate
      horizon: 2d
      rate: 5_000
      on_gap: skip
  editorial:
    kind: rules
    source:
      http: https://cms.example/rules
      headers: {Authorization: "${CMS_TOKEN}"}
      as_of: meta.at
    changes: {kafka: cms-changes, connection: cms, envelope: debezium, fields: {item: movie.id}}
    fields: {item: movie, action: status}
    values:
      action: {OFFLINE: block, 0: ignore, true: pin, no: delete}
    deadline: 10s
    reconcile: {every: 1h, spacing: 0s}
    validate: {row_count: {max_drop: 50%}}
