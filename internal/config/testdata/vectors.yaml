connections:
  temporal: local
  redis: local
  edge: redis://edge.internal:6379
  milvus: local
  films: {kind: milvus, address: milvus.internal:19530, database: films}

pipelines:
  movie-vectors:
    kind: vectors
    source: {file: lake/embeddings/dt=*}
    target: {name: movies, connection: films, catalog: edge}
    key: movie_id
    vector:
      column: embedding
      metric: IP
      dimension: 128
      space: {name: two-tower-v3, model: tt-2026, preprocessing: unit, compatible: [two-tower-v2]}
    index: {M: 32, efConstruction: 300, ef: 64, type: hnsw}
    fields: [year, movie_id, plays]
    emergency: {size: 5_000, priority: plays}
    columns: {year: int64, embedding: list<float>, movie_id: int64}
    covers: {column: trained_at}
    validate: {min_recall: 0.95, norm_drift: 0.2, drift: {year: 0.1}}
    keep: {versions: 1, retention: 0s}
    schedule: "30 3 * * *"

  popular:
    kind: lists
    source: {file: lake/popular.csv}
    target: {name: users}
    item: movie_id
    score: plays
    group_by: [country, genre]
    top: 50
    atomic: true
    covers: {column: counted_at}
    validate: {null_rate: {plays: 0}}
    schedule: "*/5 * * * *"

  users:
    kind: features
    source: {file: lake/users/dt=*}
    key: user_id
    select: [age, taste]
    vector: {column: taste, space: two-tower-v3}
    validate: {norm_drift: 0.3}
    schedule: "0 2 * * *"
