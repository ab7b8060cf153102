# The keys under serving.
# The type Key in keys.go explains each attribute.

serving:
  - {key: user, text: Where users are described.}
  - {key: user.features, type: text, example: users, text: The `features` pipeline with a row for each user. The next four are its columns.}
  - {key: user.tags, type: text, needs: features, text: What the user likes. Recall from a `tags` pipeline needs it.}
  - {key: user.vector, type: text, needs: features, aka: [embedding], otherwise: the pipeline's `vector`,
     text: The user's vector. Recall from a `vectors` pipeline needs it.}
  - {key: user.seen, type: text, needs: features, text: Ids that are not shown again.}
  - {key: user.segment, type: text, needs: features, text: The name of the user's list in a grouped `lists` pipeline.}
  - {key: item, text: Where items are described.}
  - {key: item.features, type: text, example: movies,
     text: The `features` pipeline with a row for each item. The next three are its columns.}
  - {key: item.author, type: text, needs: features, text: For `block_author` rules and diversity.}
  - {key: item.category, type: text, needs: features, text: For shares and diversity.}
  - {key: item.published, type: text, needs: features, example: released_at, text: When the item came out.}
  - {key: item.fresh, type: duration, min: 1s, default: 24h, needs: published,
     text: "In metrics, an item is fresh for so long after that time."}
  - {key: item.index, type: text, list: true, otherwise: see below,
     text: "The `tags` pipelines whose deletions hold for every source, or `false`."}
  - {key: item.indexed, type: boolean, default: false, text: Also drops an item that is in none of them.}
  - {key: rules, type: text, otherwise: the only `rules` pipeline, text: The rules that apply.}
  - {key: scenes, each: true, use: [scene], field: "-", otherwise: "one, named `default`",
     text: "A mapping from each scene's name to its [settings](#scenes). Where nothing can be recalled, there is none."}

scene:
  - {key: recall, each: true, short: quota, or: [text, list], field: "-", otherwise: see below,
     text: "A pipeline's name, a list of names, or a mapping from each name to its quota or to the next four keys."}
  - {key: recall.quota, type: integer, min: 1, max: 5000, default: 200, text: How many of its candidates are ranked.}
  - {key: recall.weight, type: number, format: positive, default: 1, text: Its part in the recall score.}
  - {key: recall.by, type: text, otherwise: "`user.segment`, else `user.tags`",
     text: "For a `lists` pipeline with `group_by`: the user's column that names the lists to read."}
  - {key: recall.order_by, type: text, text: "One of a `tags` pipeline's `fields`. Of equal matches, the highest comes first."}
  - {key: rank, field: "-", otherwise: by recall score, text: "One of `linear`, `model` and `http`. See [Ranking](ranking.md)."}
  - {key: rank.linear, each: true, type: number, example: "{recall: 1, item.rating: 0.2}",
     text: "A weight for each feature, as in `{recall: 1, item.rating: 0.2}`."}
  - {key: rank.model, type: path, format: registry, field: Model.File, text: "The path or `s3://` URL of a model registry."}
  - {key: rank.marker, type: text, format: marker, default: _SUCCESS, field: Model.Marker,
     text: "The file that makes a directory in the registry ready, or `none`."}
  - {key: rank.http, type: url, secret: true, example: "http://host:8080/predict", field: URL, aka: [url], text: A prediction server's URL.}
  - {key: rank.features, type: text, list: true, text: The features that the server is sent.}
  - {key: rank.headers, each: true, type: text, secret: true, text: "Headers to send to it, by name."}
  - {key: shares, each: true, type: share, example: "{Documentary: 10%}",
     text: "Each category's target share, together at most `100%`. Needs `item.category`. See [Blending](blending.md)."}
  - {key: control, text: The controller that holds the shares.}
  - {key: control.p, type: number, min: 0, default: 0.2, text: Its proportional gain.}
  - {key: control.i, type: number, min: 0, default: 0.4, text: Its integral gain.}
  - {key: control.d, type: number, min: 0, default: 0, text: Its derivative gain.}
  - {key: control.max_bonus, type: number, format: positive, default: 10, text: "The bound on its bonus, which counts doublings of rank."}
  - {key: diversity, text: Limits on what one page holds.}
  - {key: diversity.category, type: integer, min: 0, otherwise: no limit, text: The most items of one category.}
  - {key: diversity.author, type: integer, min: 0, otherwise: no limit, text: The most items of one author.}

capacity:
  - {key: deadline, type: duration, min: 1ms, default: 1s, text: How long a recommendation may take.}
  - {key: stages, text: "Each stage's share of the deadline, together at most `100%`. Blending has the rest."}
  - {key: stages.user, type: share, format: positive, default: 15%, text: The share for reading the user.}
  - {key: stages.recall, type: share, format: positive, default: 40%, text: The share for recalling candidates.}
  - {key: stages.filter, type: share, format: positive, default: 20%, text: The share for filtering them.}
  - {key: stages.rank, type: share, format: positive, default: 20%, text: The share for ranking them.}
  - {key: step, type: word, format: step, words: [normal, light, partial, emergency, unranked, pumpkin], default: normal,
     text: Forces a step of the ladder.}
  - {key: cache, or: ["off"], otherwise: "on", text: "`false` turns the caches off."}
  - {key: cache.memory, type: size, default: 256MiB, field: Bytes, text: The size of all caches together.}
  - {key: cache.ttl, type: duration, default: 10m, text: How long to keep what a version fixes.}
  - {key: cache.events_ttl, type: duration, default: 1s, text: How long to keep item features that events change.}
  - {key: cache.warm, type: duration, default: 5s, text: The longest that a new version waits for its hot keys.}
  - {key: limits, text: Bounds on the load.}
  - {key: limits.requests, type: integer, min: 1, default: 256, text: Recommendations at once.}
  - {key: limits.rate, type: rate, or: [number], otherwise: no limit,
     text: "Recommendations over time, as in `500/s` or `600/m`. A bare number is for each second."}
  - {key: limits.store_calls, type: integer, min: 1, default: 64, text: Reads in flight to one store.}
  - {key: limits.store_rate, type: rate, or: [number], otherwise: no limit, text: One store's keys or searches over time.}
  - {key: state, type: path, otherwise: "`.feeder/SITE`",
     text: The directory that keeps the last rules and fallback lists. It must be writable and outlive the process. Keep it out of version
       control.}

access:
  - {key: token, type: text, format: token, secret: true, aka: [api_key],
     text: "The bearer token of every route but `/healthz`, `/readyz`, `/metrics` and `/v1/store/`. ASCII, without spaces."}
  - {key: admin_token, type: text, format: token, secret: true, text: Allows `/v1/admin/` and explanations.}
  - {key: explain, type: boolean, default: false, text: Lets every caller ask for explanations.}
  - {key: publish_token, type: text, format: token, secret: true, field: "-",
     text: "Lets workers that hold it publish through `feeder-serve`. At least 16 ASCII characters, without spaces. See [Feature
       servers](#feature-servers)."}
  - {key: page_key, type: text, list: true, format: verbatim, secret: true, field: PageKeys, otherwise: random in each process,
     text: "Signs page tokens, so replicas and the pumpkin must share it. At least 16 characters. Of a list, the first signs and all
       verify."}
  - {key: tls, format: server-tls, aka: [ssl], otherwise: plain HTTP, text: The listener's PEM files.}
  - {key: tls.cert, type: path, format: pem, required: true, example: server.pem, text: The certificate.}
  - {key: tls.key, type: path, format: pem, required: true, example: server.key, aka: [primary_key], text: Its key.}
  - {key: peers, text: The other processes that serve.}
  - {key: peers.blender, type: url, list: true, format: replicas,
     text: "The URL of `feeder-serve`, or a list of its replicas', which `feeder-pumpkin` forwards to."}
  - {key: peers.candidates, type: url, list: true, format: replicas, text: "The same for that role, which a blender calls."}
  - {key: peers.ranker, type: url, list: true, format: replicas, text: The same for the ranker.}
  - {key: peers.tls, type: boolean, format: tls, use: [tls], aka: [ssl], otherwise: the system's roots,
     text: "As a connection's `tls`, for `https` peers."}

pumpkin:
  - {key: pumpkin, text: "The last step of the ladder, and the program that goes in front."}
  - {key: pumpkin.fixed, list: true, short: id,
     text: "The last list of the chain: ids, or `{id: 7, author: acme}`. An id keeps its text, so `007` is not `7`."}
  - {key: pumpkin.fixed.id, type: text, required: true, example: 123, aka: [event_id], text: The item's id.}
  - {key: pumpkin.fixed.author, type: text, text: "Its author, for `block_author` rules."}
  - {key: pumpkin.picks, type: text, text: A `lists` pipeline of editorial picks.}
  - {key: pumpkin.timeout, type: duration, min: 1ms, otherwise: "`deadline` and a quarter",
     text: How long `feeder-pumpkin` waits for `feeder-serve`.}
  - {key: pumpkin.share, type: share, default: 0, text: The share of real traffic that it answers itself.}
  - {key: pumpkin.refresh, type: duration, min: 1ms, default: 1s, text: How often it asks for new lists and rules.}
  - {key: pumpkin.check, type: duration, min: 1ms, default: 10s, text: How often it checks itself.}
