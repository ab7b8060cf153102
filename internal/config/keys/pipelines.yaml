# The keys of a pipeline, but for those of its source.
# The type Key in keys.go explains each attribute.

pipeline:
  - {key: kind, type: word, words: [features, tags, vectors, lists, rules], required: true, field: "-", aka: [type],
     text: "`features`: one row per key, published to Redis a whole version at a time. [`tags`](#tags): one document per key, kept in step
       in Elasticsearch. [`vectors`](#vectors): one embedding per key, published to Milvus a whole collection at a time. [`lists`](#lists):
       rankings, published to Redis all at a time. [`rules`](#rules): editorial rules, kept in step in Redis."}
  - {key: source, use: [source, each_source], required: true, example: "{file: users.csv}", changes: data,
     text: "Where the data is. See [Source](#source)."}
  - {key: key, type: text, list: true, format: columns, kinds: [features], required: true, example: user_id, outline: true, changes: data,
     aka: [primary_key], text: "The key column, or a list of them. Keys are always text."}
  - {key: key, type: text, list: true, format: columns, kinds: [tags, vectors], required: true, example: movie_id, outline: true,
     changes: data, aka: [primary_key], text: The same.}
  - {key: target, outline: true, aka: [sink, destination], text: Where the pipeline publishes.}
  - {key: target.name, type: text, otherwise: the pipeline's name,
     text: "The prefix of the Redis keys, or the name behind the Elasticsearch or Milvus alias; any text. Two pipelines of one kind cannot
       use one name on one database or cluster."}
  - {key: target.connection, type: text, default: redis, defaults: {tags: elasticsearch, vectors: milvus},
     text: The connection to publish to.}
  - {key: target.catalog, type: text, kinds: [vectors], otherwise: "`redis`, or the ledger's if there is none of that name",
     text: The Redis connection that holds the live pointer and the emergency samples. Two pipelines cannot use one name in one catalog.}
  - {key: select, type: text, list: true, format: columns, kinds: [features], changes: data, otherwise: all columns,
     text: "The columns to publish. Columns named under `columns`, `validate`, `vector` and `covers.column` must be here or in the key."}
  - {key: rename, each: true, type: text, example: "{uid: user_id}", kinds: &batch [features, tags, vectors, lists],
     field: Source.Shape.Rename, changes: data, text: "A column's new name. See [Shaping](shaping.md)."}
  - {key: split, each: true, type: text, format: list-separator, example: '{genres: "|"}', kinds: *batch, field: Source.Shape.Split,
     changes: data, text: The text between a column's elements.}
  - {key: default, each: true, type: text, list: true, format: filler, example: "{country: unknown}", kinds: *batch,
     field: Source.Shape.Default, changes: data, text: What stands for a column's nulls.}
  - {key: where, each: true, short: in, format: conditions, example: "{country: DE, age: {gte: 18}}", kinds: *batch,
     field: Source.Shape.Where, changes: data, text: "The [conditions](shaping.md#conditions) that a row must meet, by column."}
  - {key: where.in, type: text, list: true, text: The value is one of these.}
  - {key: where.not_in, type: text, list: true, text: The value is none of these.}
  - {key: where.gt, type: text, text: The value is above this.}
  - {key: where.gte, type: text, text: The value is at least this.}
  - {key: where.lt, type: text, text: The value is below this.}
  - {key: where.lte, type: text, text: The value is at most this.}
  - {key: where.empty, type: boolean, text: Whether the value is missing.}
  - {key: vector, use: [vector], short: column, kinds: [features], outline: true, changes: data, aka: [embedding],
     text: "The column that holds user vectors. See [Vectors](#vectors)."}
  - {key: columns, each: true, type: text, format: column-type, example: "{age: int64}", kinds: [features], changes: data, aka: [schema],
     otherwise: inferred,
     text: "Types by column: `string`, `int64`, `float`, `bool`, `timestamp`, or a list such as `list<string>`. A key column may be declared
       `string` or `int64`, which changes nothing."}
  - {key: columns, each: true, type: text, format: column-type, example: "{year: int64}", kinds: [tags, vectors], changes: data,
     aka: [schema], otherwise: inferred, text: The same.}
  - {key: covers, use: [covers], kinds: *batch, changes: place, otherwise: the end of a partition's period,
     text: "Up to what time the data reaches. See [Covers](#covers)."}
  - {key: realtime, use: [realtime], kinds: [features], outline: true, changes: data, text: "Events to add. See [Realtime](#realtime)."}
  - {key: schedule, use: [schedule], short: cron, outline: true, aka: [cron],
     text: "See [Schedule](#schedule). `feeder check` warns of a pipeline without one or `after`, unless its kind is `rules`."}
  - {key: after, type: text, list: true, field: "-",
     text: "A pipeline, or a list of them. This one runs each time that one of those has published. See [Schedules](schedules.md#after)."}
  - {key: wait, type: duration, default: 1h, always: true, kinds: *batch,
     text: How long a scheduled run waits for its input before it fails.}
  - {key: freshness, type: duration, min: 1s, outline: true, otherwise: no limit, text: How old the time that the live data covers may get.}
  - {key: validate, use: [validate], changes: checks, aka: [checks, validation],
     text: "The limits that new data must keep. See [Validate](#validate)."}
  - {key: confirm, kinds: &versioned [features, vectors, lists], text: Asks a deployed service before a run succeeds.}
  - {key: confirm.url, type: url, secret: true, required: true, example: "http://host:8080", aka: [address],
     text: "A deployed `feeder-serve` that must report the new version before the run succeeds. A user, password and query in the URL are
       sent but not recorded. Without a user, `serving.token` is sent."}
  - {key: confirm.tls, type: boolean, format: tls, use: [tls], field: "-", aka: [ssl], otherwise: "`serving.peers.tls`",
     text: "As a connection's `tls`, for an `https` URL."}
  - {key: keep, outline: true, text: What the pipeline retains.}
  - {key: keep.versions, type: integer, min: 1, default: 2, always: true, kinds: *versioned,
     text: How many earlier versions stay ready for a rollback.}
  - {key: keep.retention, type: duration, default: 10m, kinds: [vectors],
     text: "How long a collection stays after it was last live, even if no rollback needs it; `0s` is allowed."}
  - {key: keep.dead_letters, type: integer, min: 0, default: 100000, text: How many dead letters are stored for one load. All are counted.}
  - {key: budget, use: [steps], outline: true, text: "The bounds of each step. See [Budget](#budget)."}
  - {key: mode, type: word, words: [full, incremental], kinds: *batch,
     refusal: &whole "does not apply to kind rules: every pull reads all the rules, and `changes:` names a topic of changes",
     field: Source.Incremental, changes: data, otherwise: "`full`", text: "The same as [`source.mode`](#source)."}
  - {key: throttle, short: rate, kinds: *batch, otherwise: no limit,
     text: "Limits how fast loads write. See [Scale](scale.md#throttling-a-load)."}
  - {key: throttle.rate, type: rate, format: row-rate, required: true, example: 50000/s, field: Every,
     text: "The most rows that a load writes, on all workers together, where a list is one row: from `100/s` to `10000000/s`."}
  - {key: throttle.slow, type: duration, min: 1ms, default: 50ms, defaults: {tags: 1s, vectors: 1s},
     text: A write that takes longer halves the rate.}

realtime:
  - {key: source, use: [events, file], required: true, example: "{kafka: user-events}",
     text: "A topic, or a glob of partitions such as `{file: lake/events/t=*}` with the keys of [Files](#files)."}
  - {key: schedule, use: [schedule], short: cron, changes: nothing, aka: [cron], otherwise: '`"*/5 * * * *"`',
     text: "Files only. When partitions are looked for, as in [Schedule](#schedule)."}
  - {key: time, type: text, format: field, required: true, example: event_time, aka: [timestamp, event_time],
     text: The field that says when an event happened.}
  - {key: arrival, type: text, format: field, text: The field that says when it reached the source.}
  - {key: id, type: text, list: true, format: fields, aka: [event_id], otherwise: its place in the source,
     text: "The field, or a list of them, that tells events apart. Without it, an event that a producer sends twice counts twice."}
  - {key: fields, each: true, type: text, format: field, example: "{user_id: user.id}", field: Mapping.Fields, otherwise: the same names,
     text: "For a key, `sum` or `latest` column, the field that holds it."}
  - {key: sum, type: text, list: true, format: columns, field: Serves.Sum,
     text: "The column, or a list of them, whose values are added to the baseline's."}
  - {key: latest, type: text, list: true, format: columns, field: Serves.Latest,
     text: "The column, or a list of them, whose newest value wins."}
  - {key: recent, each: true, short: from, format: recent, example: "{seen: {from: movie_id, max: 200}}", field: Serves.Recent,
     text: The columns that list a field's last distinct values.}
  - {key: recent.from, type: text, format: field, otherwise: "`NAME`", text: The field whose values the column `NAME` lists.}
  - {key: recent.max, type: integer, min: 1, max: 10000, default: 100,
     text: How many of the events' values it lists. The baseline's list follows whole.}
  - {key: columns, each: true, type: text, format: column-type, example: "{clicks: int64}", field: Serves.Types, aka: [schema],
     otherwise: "the baseline's, or inferred",
     text: "Types of `sum`, `latest` and `recent` columns. A sum is `int64` or `float`, and a recent column is a list."}
  - {key: expire, each: true, type: duration, min: 1s, or: [duration], example: "{last_genre: 1h}", field: Serves.Expire, aka: [ttl],
     otherwise: never,
     text: "How long after its event a value is served: one duration for all `latest` columns, or one for each named `latest` or `recent`
       column."}
  - {key: late, type: word, words: [drop, compensate], default: drop, field: Serves.Compensate,
     text: "What happens to an event that is dated before the baseline's cut but missing from it. `compensate` adds it, and needs a `sum`
       and a manifest's `arrived_until`."}
  - {key: bucket, type: duration, format: bucket, min: 1s, default: 5m, field: Serves.Bucket,
     text: "With `sum`. The span that increments are added up over: whole seconds that divide a day. A baseline must end on a bucket's
       edge."}
  - {key: batch, type: text, format: field, text: "With `sum`, in place of `id`. The field that names the batch which a row came in."}
  - {key: freshness, type: duration, min: 1s, changes: nothing, otherwise: no limit,
     text: How far the watermark may be behind the clock before `silent` fires.}
  - {key: horizon, type: duration, min: 1s, changes: nothing, otherwise: back to the oldest version's cut,
     text: With `sum`. How far behind the watermark ids are remembered.}
  - {key: rate, type: integer, min: 1, changes: nothing, otherwise: no limit, text: The most events to write in a second.}
  - {key: on_gap, type: word, words: [fail, skip], default: fail, field: SkipGaps, changes: nothing,
     text: Kafka only. `skip` reads on where retention has removed events that a sum needs.}

events:
  - {key: kafka, type: text, format: topic, field: "-", aka: [topic], otherwise: this or `file`, text: The topic.}
  - {key: connection, type: text, field: "-", changes: nothing, otherwise: "`kafka`",
     text: "The connection to read the topic from, or the object store of an `s3://` URL."}
  - {key: envelope, type: word, words: [debezium, none], field: "-", otherwise: told from each message,
     text: Kafka only. What surrounds a message's record.}
  - {key: zone, type: zone, aka: [timezone, time_zone, tz], otherwise: "`UTC`", text: The zone of times that state none.}
  - {key: epoch, each: true, type: word, words: [s, ms, us, ns], example: "{created_at: ms}", otherwise: told from the numbers,
     text: "For a field of the events, the unit of its [epoch numbers](epoch.md)."}
  - {key: database, refusal: events come from kafka or from files}
  - {key: http, refusal: events come from kafka or from files}

tags:
  - {key: tags, type: text, list: true, format: columns, kinds: [tags], required: true, example: "[genres, keywords]", outline: true,
     field: Sync.Tags, changes: data,
     text: "The column that holds tags, or a list of them. Each is read as `list<string>`, and can have no other role."}
  - {key: fields, type: text, list: true, format: columns, kinds: [tags], outline: true, field: Sync.Fields, changes: data,
     text: "Other columns to carry for filtering. The key, cursor and deleted columns may be among them."}
  - {key: cursor, short: column, kinds: [tags], outline: true, field: Sync.Cursor, otherwise: "none: every run reads everything",
     text: Makes a run read only what has changed.}
  - {key: cursor.column, type: text, changes: data,
     text: "The time or increasing integer that tells when a row changed. With `mode: incremental` it may be left out."}
  - {key: cursor.overlap, type: duration, or: [integer], min: 0, aka: [lookback], otherwise: "`48h`, or `1000` for an integer",
     text: "How far each run reaches back: a duration for a time or for change folders, a whole number for an integer. `0` suits both."}
  - {key: cursor.nulls, type: word, words: [include, dead_letter, fail], changes: data, otherwise: "`include`",
     text: What a row with a null cursor does.}
  - {key: deleted, type: text, kinds: [tags], field: Sync.Deleted, changes: data, text: The column that marks a row as deleted.}
  - {key: on_invalid, type: word, words: [dead_letter, block], default: dead_letter, kinds: [tags], field: Sync.BlockOnInvalid,
     text: "`block` also keeps the cursor from passing a dead letter until it is mended or dropped."}
  - {key: silent_after, type: duration, or: [text], default: 26h, kinds: [tags], outline: true, field: Sync.SilentAfter,
     text: "How long nothing may change before an alert: a duration, a count such as `12 runs`, or `off`. What you write replaces the
       default."}
  - {key: silent_after.time, type: duration, min: 1s, field: "-", aka: [timestamp, event_time],
     text: "The duration, where both limits are set: `{time: 26h, runs: 12}`."}
  - {key: silent_after.runs, type: integer, min: 1, field: "-", text: The count of runs.}
  - {key: breaker, type: integer, min: 1, or: ["off"], default: 5, kinds: [tags], outline: true, field: Sync.Breaker,
     text: "How many runs in a row may fail on one window before scheduled runs stop, or `off`."}
  - {key: chunk_rows, type: integer, min: 1, max: 200000, default: 50000, kinds: [tags], field: Sync.ChunkRows,
     text: How many rows are checked and written at a time. A chunk also ends at about 4 MiB.}
  - {key: index_settings, each: true, type: text, example: "{number_of_replicas: 2}", kinds: [tags], field: Sync.IndexSettings,
     text: "[Settings](managed-services.md#index-settings) for each new index, such as `{number_of_replicas: 2}`. They win over the
       cluster's templates."}
  - {key: reconcile, or: ["off"], kinds: [tags], outline: true, field: Sync.Reconcile,
     text: Compares source and target. `off` schedules no comparison.}
  - {key: reconcile.schedule, use: [schedule], short: cron, default: "17 4 * * *", aka: [cron],
     text: "When source and target are compared, as in [Schedule](#schedule)."}
  - {key: reconcile.repair, type: boolean, default: true, text: Whether the scheduled comparison mends what it finds.}

vectors:
  - {key: vector, use: [vector], short: column, kinds: [vectors], required: true, example: embedding, outline: true, changes: data,
     aka: [embedding], text: The embedding.}
  - {key: index, short: type, kinds: [vectors], outline: true, field: Vector.Index, changes: data,
     text: How the collection is indexed and searched.}
  - {key: index.type, type: word, format: any-case, words: [HNSW, IVF_FLAT, FLAT], default: HNSW,
     foreign: {ivf: IVF_FLAT, exact: FLAT, brute_force: FLAT}, aka: [index_type], text: The type of index. `FLAT` has no parameters.}
  - {key: index.m, type: integer, min: 2, max: 2048, default: 16, text: "`HNSW`: the links of each node."}
  - {key: index.M, same: m}
  - {key: index.ef_construction, type: integer, min: 1, max: 2147483647, default: 200,
     text: "`HNSW`: the candidates considered while building."}
  - {key: index.efConstruction, same: ef_construction}
  - {key: index.ef, type: integer, min: 1, max: 2147483647, default: 128, aka: [ef_search, efSearch],
     text: "`HNSW`: the candidates considered by a search. It is raised for a search that asks for more results."}
  - {key: index.nlist, type: integer, min: 1, max: 65536, default: 128, text: "`IVF_FLAT`: the number of clusters."}
  - {key: index.nprobe, type: integer, min: 1, max: 65536, default: 32,
     text: "`IVF_FLAT`: the clusters that a search reads, at most `nlist`. The default gives way to a lower `nlist`."}
  - {key: fields, type: text, list: true, format: columns, kinds: [vectors], outline: true, field: "-", changes: data,
     text: "Other columns to carry, for filtered search."}
  - {key: emergency, kinds: [vectors], outline: true, field: Vector.Emergency, changes: data,
     text: The vectors that serving can load without Milvus.}
  - {key: emergency.size, type: integer, min: 0, max: 1000000, default: 10000, text: The most vectors to keep.}
  - {key: emergency.priority, type: text, otherwise: "none: an even sample",
     text: "The column whose highest rows are kept. It is read as `float`, unless declared `int64`."}

vector:
  - {key: column, type: text, required: true, example: embedding,
     text: "The column that holds the embedding. It is read as `list<float>`, and can have no other role."}
  - {key: metric, type: word, format: any-case, words: [cosine, ip, l2], defaults: {vectors: cosine}, field: Space.Metric,
     foreign: {dot: ip, dot_product: ip, dotproduct: ip, inner_product: ip, innerproduct: ip, max_inner_product: ip, euclidean: l2, euclid:
       l2, l2_norm: l2, cos: cosine, angular: cosine}, aka: [metric_type, distance, similarity],
     text: How nearness is measured. `ip` is the inner product.}
  - {key: dimension, type: integer, min: 2, max: 32768, field: Space.Dimension, aka: [dim, dims], otherwise: from the data,
     text: The length of every vector.}
  - {key: space, short: name, text: The embedding space. A query vector is paired only with an index of the same or a compatible space.}
  - {key: space.name, type: text, otherwise: the manifest's, text: The space's name.}
  - {key: space.model, type: text, text: "Two spaces of one name are not paired if both state a model, and it differs."}
  - {key: space.preprocessing, type: text, text: The same holds for this.}
  - {key: space.compatible, type: text, list: true, format: spaces,
     text: The names of other spaces whose vectors may be paired with these. Either side may declare it.}

lists:
  - {key: item, type: text, kinds: [lists], required: true, example: movie_id, outline: true, field: "-", changes: data,
     text: "The column that holds the item's id, read as text."}
  - {key: score, type: text, kinds: [lists], required: true, example: plays, outline: true, field: List.Score, changes: data,
     text: "The column that ranks the items, highest first. It is read as `float`."}
  - {key: group_by, type: text, list: true, format: columns, kinds: [lists], outline: true, field: "-", changes: data, aka: [group],
     otherwise: "none: one list, named `all`", text: "The column that names each row's list, or a list of them."}
  - {key: top, type: integer, min: 1, max: 100000, default: 1000, kinds: [lists], outline: true, field: List.Top, changes: data,
     aka: [top_n, top_k, limit], text: The most items that one list keeps.}
  - {key: atomic, type: boolean, kinds: [lists], field: "-", text: "All lists always switch together, which meets both values."}

rules:
  - {key: changes, kinds: [rules], outline: true, field: "-", otherwise: "none: only pulls", text: A topic of changes.}
  - {key: changes.kafka, type: text, format: topic, required: true, example: cms-changes, aka: [topic], text: The topic.}
  - {key: changes.connection, type: text, otherwise: "`kafka`", text: The connection to read from.}
  - {key: changes.envelope, type: word, words: [debezium, none], otherwise: told from each message,
     text: What surrounds a message's record.}
  - {key: changes.fields, each: true, type: text, format: field, example: "{action: status}", otherwise: the pipeline's,
     text: "As `fields`, for the changes alone. It replaces the pipeline's setting for the fields that it names."}
  - {key: changes.values, each: true, type: mapping, format: meanings, example: "{action: {OFFLINE: block}}", otherwise: the pipeline's,
     text: "As `values`, in the same way."}
  - {key: changes.epoch, each: true, type: word, words: [s, ms, us, ns], example: "{ends_at: ms}", otherwise: the pipeline's,
     text: "As `epoch`, in the same way."}
  - {key: fields, each: true, type: text, format: field, example: "{action: status}", kinds: [rules], outline: true, field: "-",
     otherwise: the same names, text: "For a field of a rule, the column or dotted path that holds it."}
  - {key: values, each: true, type: mapping, format: meanings, example: "{action: {OFFLINE: block}}", kinds: [rules], outline: true,
     field: "-",
     text: "For a field of a rule, what each of their values means. Theirs is kept as written: `0`, `true` and `no` are those characters."}
  - {key: epoch, each: true, type: word, words: [s, ms, us, ns], example: "{ends_at: ms}", kinds: [rules], field: "-",
     otherwise: told from the numbers, text: "For `updated_at`, `starts_at` or `ends_at`, the unit of its [epoch numbers](epoch.md)."}
  - {key: deadline, type: duration, min: 1s, default: 30s, kinds: [rules], outline: true, field: Rules.Deadline,
     text: A takedown that takes longer raises an alert.}
  - {key: reconcile, kinds: [rules], outline: true, field: Rules, text: When all the rules are pulled.}
  - {key: reconcile.every, type: duration, min: 1m, default: 24h, aka: [interval], text: The time between pulls.}
  - {key: reconcile.spacing, type: duration, default: 10m,
     text: "Where a snapshot states no time, a rule is removed once two pulls this far apart lack it; `0s` is allowed."}
  - {key: reconcile.repair, refusal: "applies only to kind tags, not to rules"}

covers:
  - {key: column, type: text, kinds: *versioned, changes: data,
     text: Takes the newest value of this column. It excludes `partition` and `through`.}
  - {key: partition, type: text, otherwise: found in the path, text: "The part of the path that holds the time, such as `dt`."}
  - {key: through, type: word, words: [end_of_day, start_of_day, end_of_hour, start_of_hour, end, start], field: AtStart,
     otherwise: "`end`",
     text: "`end`: a partition covers through its period. `start`: up to the time in its name. `end_of_day`, `start_of_day`, `end_of_hour`
       and `start_of_hour` also set the period."}
  - {key: period, type: duration, min: 1s, otherwise: the finest unit in the name, text: "The time between partitions, such as `5m`."}
  - {key: lag, type: duration, default: 0, changes: nothing,
     text: How long after a partition's covered time a scheduled run starts to expect it.}
  - {key: zone, type: zone, aka: [timezone, time_zone, tz], otherwise: "`UTC`", text: The zone of partition names.}

schedule:
  - {key: cron, type: text, format: cron, required: true, example: '"0 2 * * *"',
     text: "Minute, hour, day of the month, month and day of the week; or `@hourly`, `@daily`, `@weekly`, `@monthly` or `@yearly`."}
  - {key: zone, type: zone, aka: [timezone, time_zone, tz], otherwise: "`UTC`", text: The zone that the line is read in.}
  - {key: jitter, type: duration, text: "Puts each run off at random by up to so long, but not past the next, to stagger load."}
  - {key: catch_up, type: duration, min: 10s, otherwise: "`10m`",
     text: "How late a run may still start after an outage of Temporal, which takes no shorter window."}

validate:
  - {key: row_count, field: ., text: Limits on the number of rows.}
  - {key: row_count.min, type: integer, min: 0, default: 1, kinds: *batch, field: MinRows, text: The fewest rows.}
  - {key: row_count.max_drop, type: share, otherwise: only a mass deletion is held,
     text: The share by which the row count may fall against the live version.}
  - {key: row_count.max_growth, type: share, format: growth, kinds: *versioned, otherwise: no limit,
     text: The share by which it may grow; it may pass 100%.}
  - {key: invalid_rows, type: share, default: 0.1%, text: The share of rows that cannot be read.}
  - {key: duplicate_keys, type: share, default: 0%, kinds: *batch, text: The share of rows that repeat a key.}
  - {key: max_lost, type: share, kinds: *versioned, otherwise: "see [Checks](checks.md)",
     text: The share of the live version's keys that the candidate lacks.}
  - {key: max_changed, type: share, kinds: *batch, otherwise: no limit,
     text: The share of the live version's rows that the candidate changes.}
  - {key: null_rate, each: true, type: share, example: "{country: 1%}", kinds: *batch, otherwise: "see [Checks](checks.md)",
     text: "By column, the share of nulls: `{country: 1%}`."}
  - {key: range, each: true, format: bounds, example: "{age: {min: 0, max: 120}}", kinds: *versioned, otherwise: no limit,
     text: "By column, the bounds of its numbers, inclusive: `{age: {min: 0, max: 120}}`."}
  - {key: range.min, type: number, otherwise: no limit, text: The lowest number.}
  - {key: range.max, type: number, otherwise: no limit, text: The highest number.}
  - {key: allow_constant, type: text, list: true, format: columns, kinds: *batch,
     text: "The columns that may [collapse](checks.md#columns-that-collapse) to one value, to empty values or to zero vectors:
       `[on_sale]`."}
  - {key: drift, each: true, type: number, format: drift, example: "{age: 0.2}", kinds: *versioned, otherwise: no limit,
     text: "By column, the population stability index against the live version: `{age: 0.2}`."}
  - {key: norm_drift, type: number, format: drift, kinds: [features, vectors], otherwise: "see [Vectors](vectors.md#checks)",
     text: That index for the norms of the vectors. A `features` pipeline needs a `vector`.}
  - {key: min_recall, type: share, or: [number], format: recall, kinds: [vectors], aka: [recall], otherwise: "`10%`, from 100 vectors on",
     text: "The least recall@10 against an exact scan: `95%` or `0.95`."}

budget:
  - {key: attempt, type: duration, min: 1ms, aka: [timeout], text: One try. It cannot be above `total`.}
  - {key: stall, type: duration, min: 1s,
     text: The time that a try may go without progress. A dead run keeps the lease for twice the `stall` of `lease`.}
  - {key: total, type: duration, min: 1ms, text: "The whole step: all tries and shards, with their waits."}
  - {key: attempts, type: integer, min: 1, aka: [retries],
     text: "The number of tries in a row that make no progress. If you set `total` and leave this out, only `total` limits them."}
  - {key: backoff, type: duration, min: 1ms, text: The first pause between tries. It doubles each time.}
  - {key: max_backoff, type: duration, min: 1ms, text: The longest pause.}
