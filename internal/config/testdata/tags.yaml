connections:
  temporal: local
  redis: local
  elasticsearch: https://search.internal:9200
pipelines:
  movie-tags:
    kind: tags
    source:
      database: postgres://app:pw@db.internal:5432/content?sslmode=require
      table: public.movies
      page_size: 2000
      zone: Europe/Berlin
      version: 2
    target: {name: movies}
    key: movie_id
    tags: [genres, keywords]
    fields: [year, updated_at]
    columns: {movie_id: int64, year: int64, genres: list<string>, updated_at: timestamp}
    cursor: {column: updated_at, overlap: 3d, nulls: dead_letter}
    deleted: is_deleted
    on_invalid: block
    schedule: "*/10 * * * *"
    silent_after: {time: 30h, runs: 12}
    breaker: 3
    chunk_rows: 10_000
    reconcile: {schedule: {cron: "0 5 * * *", zone: Europe/Berlin}, repair: false}
    validate: {null_rate: {genres: 1%}, max_changed: 30%}
    keep: {dead_letters: 500}
    budget: {write: {total: 45m}}
  shows:
    kind: tags
    source:
      http: https://cms.example/v1/shows?state=live
      headers: {Authorization: Bearer t}
      items: data.items
      paging: {token: meta.next, param: page, limit: n, size: 500}
      since: after
      since_format: epoch_ms
      watermark: meta.as_of
      rate_limit: 10/s
      timeout: 20s
    key: id
    tags: genres
    cursor: updated_at
    silent_after: 12 runs
    breaker: off
    reconcile: off
