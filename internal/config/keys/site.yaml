# The top level of feeder.yaml, and the monitor.
# The type Key in keys.go explains each attribute.

top:
  - {key: site, type: text, format: name, default: default,
     text: "A name, one per data centre. Each site has its own task queue, schedules and keys. [Projects](workers.md#two-projects) that
       share servers need a site each."}
  - {key: connections, each: true, use: [connection], or: [text], field: "-", otherwise: required,
     text: "`local` puts every service on the local stack. Otherwise a mapping of [connections](#connections). A config for `feeder-pumpkin`
       alone, with `serving` and no pipelines, needs none."}
  - {key: ledger, type: text, default: redis, text: "The Redis connection that holds receipts, leases and dead letters."}
  - {key: pipelines, each: true, use: [pipeline, tags, vectors, lists, rules], field: "-",
     text: "A mapping from each pipeline's name to its [settings](#pipelines)."}
  - {key: serving, use: [serving, capacity, access, pumpkin], field: "-", text: "How published data is [served](#serving)."}
  - {key: monitor, use: [monitor], field: "-", text: "How the site is [watched](#monitor), and where alerts go."}

monitor:
  - {key: every, type: duration, min: 100ms, default: 30s, aka: [interval],
     text: The time between looks at the pipelines. A worker lets one pass before its first.}
  - {key: probe_every, type: duration, min: 100ms, default: 1m, text: The time between probes.}
  - {key: no_progress_after, type: duration, min: 1s, default: 2m, text: How long a run may get no further.}
  - {key: dead_letters_growth, type: integer, min: 0, default: 10, field: DeadLetters,
     text: By how many a pipeline's dead letters may grow within `dead_letters_within`.}
  - {key: dead_letters_within, type: duration, min: 1s, default: 1h, text: The time in which that growth is counted.}
  - {key: temporal_ui, type: url, format: link, example: "https://temporal.internal", otherwise: the local stack's,
     text: The base URL of links to runs.}
  - {key: runbook, type: url, format: link, example: "https://git.internal/feeder/docs/runbook.md", otherwise: "`docs/runbook.md`",
     text: The URL of your copy of the runbook.}
  - {key: serving, type: url, format: probed, example: "http://host:8080",
     text: "The base URL of `feeder-serve`, for the probe and the console."}
  - {key: receivers, each: true, field: "-", text: A mapping from a name to a receiver. The ledger knows it by that name.}
  - {key: receivers.webhook, type: url, secret: true, field: "-", otherwise: one of the three,
     text: The URL of a webhook. It may have a user and a password.}
  - {key: receivers.slack, type: url, secret: true, field: "-", otherwise: one of the three, text: The URL of a Slack webhook.}
  - {key: receivers.alertmanager, type: url, secret: true, field: "-", otherwise: one of the three, text: The URL of an Alertmanager.}
  - {key: receivers.token, type: text, format: token, secret: true, aka: [api_key], text: A bearer token.}
  - {key: receivers.tls, type: boolean, format: tls, use: [tls], aka: [ssl], text: As a connection's `tls`.}
