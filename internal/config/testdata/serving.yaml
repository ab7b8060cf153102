site: eu
serving:
  user: {features: users, tags: liked_genres, seen: seen, segment: country}
  item:
    features: movies
    author: studio
    category: genre
    published: released_at
    fresh: 7d
    indexed: true
  scenes:
    default:
      recall:
        movie-tags: {quota: 300, weight: 0.5, order_by: plays}
        movie-vectors: 150
        popular: {by: liked_genres}
      rank: {model: models/ranker, marker: READY}
      shares: {Documentary: 10%, 007: 0.5%}
      control: {p: 2, i: 0.2, d: 0.1, max_bonus: 3}
      diversity: {category: 5, author: 2}
    related:
      recall: [movie-vectors, popular]
      rank:
        linear:
          recall: 1
          overlap(user.liked_genres, item.genre): -0.25
    mail:
      recall: popular
      rank:
        http: https://ranker.example/predict?key=${RANK_KEY}
        features: [item.id, user.age]
        headers: {Authorization: "Bearer ${RANK_KEY}"}
  deadline: 200ms
  stages: {user: 10%, recall: 45%}
  explain: true
  step: light
  cache: {memory: 1.5GiB, ttl: 1m, events_ttl: 0, warm: 2s}
  limits: {requests: 100, rate: 600/m, store_calls: 8, store_rate: 50_000}
  state: state
  token: ${TOKEN}
  admin_token: operators-only
  page_key: [0123456789abcdef, fedcba9876543210]
  tls: {cert: tls/server.pem, key: tls/server.key}
  peers:
    blender: https://a.example:8080/
    candidates: [https://b.example, https://c.example/feeder]
    ranker: https://d.example
    tls: {ca: tls/ca.pem}
  pumpkin:
    fixed: [007, 18446744073709551617, 1e3, {id: 010, author: 020}]
    picks: picks
    share: 0.1%
    refresh: 2s
    check: 1m
connections: local
pipelines:
  users: {kind: features, source: {database: "${USERS_DB}", table: users}, key: user_id, vector: embedding}
  movies: {kind: features, source: {file: movies.csv}, key: movie_id, select: [studio, genre, released_at]}
  movie-tags: {kind: tags, source: {file: movies.csv}, key: id, tags: genres, fields: plays}
  catalogue: {kind: tags, source: {file: movies.csv}, key: movie_id, tags: keywords}
  people: {kind: tags, source: {file: people.csv}, key: person_id, tags: roles}
  movie-vectors: {kind: vectors, source: {file: vectors.parquet}, key: movie_id, vector: embedding}
  popular: {kind: lists, source: {file: popular.csv}, group_by: genre, item: movie_id, score: plays}
  picks: {kind: lists, source: {file: picks.csv}, item: movie_id, score: rank}
  editorial: {kind: rules, source: {http: "https://cms.example/rules"}}
