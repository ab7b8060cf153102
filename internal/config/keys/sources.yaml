# The keys of a source. Each type of source has the group of its name, whose first key gives its place.
# The type Key in keys.go explains each attribute.

source:
  - {key: zone, type: zone, kinds: &batch [features, tags, vectors, lists], aka: [timezone, time_zone, tz], otherwise: "`UTC`",
     text: The zone of timestamps that state none.}
  - {key: zone, type: zone, kinds: [rules], outline: true, aka: [timezone, time_zone, tz], otherwise: "`UTC`", text: The same.}
  - {key: epoch, each: true, type: word, words: [s, ms, us, ns], example: "{created_at: ms}", kinds: *batch,
     otherwise: told from each column,
     text: "For a column, the unit of its [epoch numbers](epoch.md), as in `{born: ms}`. It makes the column a `timestamp`."}
  - {key: epoch, each: true, type: word, words: [s, ms, us, ns], example: "{ends_at: ms}", kinds: [rules], field: "-",
     otherwise: the pipeline's,
     text: "As the pipeline's [`epoch`](#rules), for the pulls alone. It replaces that setting for the fields that it names."}
  - {key: fields, each: true, type: text, format: field, example: "{action: status}", kinds: [rules], unlisted: true, outline: true,
     field: "-", otherwise: the pipeline's, text: "As the pipeline's `fields`, in the same way."}
  - {key: values, each: true, type: mapping, format: meanings, example: "{action: {OFFLINE: block}}", kinds: [rules], unlisted: true,
     outline: true, field: "-", otherwise: the pipeline's, text: "As the pipeline's `values`, in the same way."}
  - {key: version, type: text, kinds: [tags],
     text: "Any text that names the meaning of the data, such as a taxonomy. A new one rebuilds the index."}
  - {key: mode, type: word, words: [full, incremental], kinds: *batch,
     refusal: &whole "does not apply to kind rules: every pull reads all the rules, and `changes:` names a topic of changes",
     field: Incremental, otherwise: "`full`",
     text: "Files only. `incremental`: each partition holds only its period's [changes](sources.md#change-folders). It needs `kind: tags`
       and a wildcard. `mode` may also stand beside `source`."}
  - {key: kafka, refusal: "a topic holds no whole data set: it goes under `realtime: {source: ...}` for features, or `changes:` for rules"}

file:
  - {key: file, type: path, format: source-file, changes: place, aka: [path], otherwise: required,
     text: "The path or [`s3://` URL](object-storage.md) of a file, a directory of parts, or a glob of partitions or of numbered shards."}
  - {key: connection, type: text, otherwise: "`s3`, if there is one", text: "The [object store](#object-stores) of an `s3://` URL."}
  - {key: format, type: word, words: [parquet, csv, tsv, jsonl, avro, xlsx], otherwise: from the files' first bytes and names,
     text: The files' format. `jsonl` also reads one JSON array.}
  - {key: sheet, type: text, otherwise: "the only visible one with cells, or with the key",
     text: The name of the sheet to read in an `.xlsx` workbook.}
  - {key: marker, type: text, format: marker, default: _SUCCESS, changes: place, text: "The file that makes a directory ready, or `none`."}
  - {key: separator, type: text, format: separator, aka: [delimiter, sep], otherwise: left to the reader,
     text: 'One character in quotes, such as `";"`. A tab is `tab` or `\t`, and Hive''s is `\x01`.'}
  - {key: header, type: integer, min: 1, or: [list], format: header, otherwise: left to the reader,
     text: "The header's line, or a list of names for a file that has none."}
  - {key: decimal, type: word, format: decimal, words: [".", ","], otherwise: left to the reader, text: "The decimal mark, in quotes."}
  - {key: quoting, type: word, words: [double, none], otherwise: "`double`",
     text: "`none` for a file in which a quote is ordinary text. See [Quotes, escapes, nulls and keys](text-dialects.md)."}
  - {key: escape, type: word, words: [backslash, none], otherwise: "`none`",
     text: "`backslash` for escapes within quotes, as Spark writes them, or with `quoting: none` for those of PostgreSQL and MySQL."}
  - {key: nulls, type: text, list: true, format: null-words,
     text: "More words that mean null in a cell or a folder's name, such as `[NULL, NA]`. `[]` states that there are none."}
  - {key: verbatim, type: boolean, default: false, text: "`true` keeps `=\"007\"`, and keys such as `7.0` or `'007`, as they are written."}
  - {key: dates, type: word, words: [day_first, month_first], text: How to read `01/02/2026`.}
  - {key: encoding, type: text, format: encoding, aka: [charset], otherwise: "`utf-8`",
     text: "The WHATWG name of text without a byte-order mark, such as `windows-1252` or `gb18030`."}

database:
  - {key: database, type: url, secret: true, field: Database.URL, aka: [db, dsn], otherwise: required,
     text: "A `postgres://`, `postgresql://` or `mysql://` URL. Percent-encode the password."}
  - {key: table, type: text, field: Database.Table, otherwise: this or `query`, text: "A table, which may name its schema."}
  - {key: query, type: text, format: query, field: Database.Query, aka: [sql], otherwise: this or `table`, text: A `SELECT`.}
  - {key: page_size, type: integer, min: 1, field: Database.PageSize, changes: pace, otherwise: left to the source,
     text: How many rows one query asks for.}

http:
  - {key: http, type: url, secret: true, example: "https://host/movies", field: HTTP.URL, aka: [url], otherwise: required,
     text: "An `http://` or `https://` URL that answers GET with JSON."}
  - {key: headers, each: true, type: text, secret: true, field: "-", changes: nothing, text: "Headers to send, by name."}
  - {key: items, type: text, format: json-path, field: HTTP.Items, otherwise: the page itself, text: The path of the array of records.}
  - {key: paging, field: HTTP.Paging, aka: [pagination], otherwise: the `Link` header, text: "At most one of `token`, `next` and `offset`."}
  - {key: paging.token, type: text, format: json-path, aka: [api_key], text: The path of the next page's token.}
  - {key: paging.param, type: text, text: The parameter that takes that token.}
  - {key: paging.next, type: text, format: json-path, text: The path of the next page's URL.}
  - {key: paging.offset, type: text, text: The parameter that takes the number of records to skip.}
  - {key: paging.limit, type: text, needs: size, example: per_page, text: The parameter that takes the page size.}
  - {key: paging.size, type: integer, min: 1, needs: limit, example: 500, changes: pace, text: The page size.}
  - {key: since, type: text, example: updated_since, kinds: *batch, refusal: *whole, field: HTTP.Since,
     text: The parameter that takes the window's lower bound. It needs a `cursor`; only `tags` sends it.}
  - {key: since_format, type: word, words: [rfc3339, epoch_s, epoch_ms], needs: since, kinds: *batch, refusal: *whole,
     field: HTTP.SinceFormat, otherwise: "`rfc3339`", text: How that bound is written.}
  - {key: watermark, type: text, format: json-path, field: HTTP.Watermark, aka: [as_of],
     text: "The path of the time, or integer, that the source's data is visible up to."}
  - {key: as_of, same: watermark, kinds: [rules], unlisted: true}
  - {key: rate_limit, type: rate, format: request-rate, field: HTTP.Interval, changes: pace, otherwise: no limit,
     text: "The most requests: `10/s`, `600/m` or `1000/h`. They are spaced evenly."}
  - {key: timeout, type: duration, min: 1ms, field: HTTP.Timeout, changes: pace, otherwise: left to the source, text: Bounds one request.}
