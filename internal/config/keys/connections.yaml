# The kinds of connection, and their keys.
# The type Key in keys.go explains each attribute.

connection:
  - {key: temporal, use: [address, temporal, api_key, secure], short: address, example: "host:7233", text: A Temporal cluster.}
  - {key: redis, use: [address, login, redis, secure], short: address, example: "host:6379", text: A Redis.}
  - {key: elasticsearch, use: [address, login, api_key, secure], short: address, example: "https://host:9200",
     text: An Elasticsearch or OpenSearch cluster.}
  - {key: milvus, use: [address, login, api_key, milvus, secure], short: address, example: "host:19530", text: A Milvus.}
  - {key: kafka, use: [address, login, kafka, secure], short: address, example: "host:9092", text: A Kafka cluster.}
  - {key: feature_server, use: [address, feature_server, secure], short: address, example: "https://host:8080",
     text: A `feeder-serve` that takes publishes.}
  - {key: s3, use: [s3], short: endpoint, text: An object store.}

address:
  - {key: address, type: text, list: true, secret: true, field: "-", aka: [host, port, uri, brokers, bootstrap_servers, bootstrap.servers],
     otherwise: required, text: "`local`, an address, or a list of addresses."}
  - {key: addresses, type: text, list: true, secret: true, field: "-", text: Another name for `address`.}
  - {key: url, type: text, list: true, secret: true, field: "-", text: Another name for `address`.}
  - {key: kind, type: text, field: "-", aka: [type], otherwise: told from the name,
     text: "`redis`, `elasticsearch`, `milvus`, `kafka` or [`feature_server`](#feature-servers)."}

login:
  - {key: username, type: text, format: verbatim, aka: [user], text: It overrides the URL's user.}
  - {key: password, type: text, format: verbatim, secret: true, text: It overrides the URL's password.}

api_key:
  - {key: api_key, type: text, format: verbatim, secret: true, aka: [token],
     text: "For Elasticsearch and Milvus, in place of `username` and `password`."}

temporal:
  - {key: namespace, type: text, default: default, text: The namespace that runs the workflows.}

milvus:
  - {key: database, type: text, aka: [db, db_name], otherwise: "the URL's, or `default`", text: "The database, which must exist."}

redis:
  - {key: db, type: integer, min: 0, aka: [database], otherwise: "the URL's, or 0", text: The database's number. A cluster has only 0.}
  - {key: cluster, type: boolean, default: false, text: The addresses are nodes of a Redis Cluster.}
  - {key: sentinel, text: Finds the master through Redis Sentinel.}
  - {key: sentinel.master, type: text, required: true, example: mymaster,
     text: The master's name. The addresses are then those of the sentinels.}
  - {key: sentinel.username, type: text, format: verbatim, aka: [user], text: The user for the sentinels themselves.}
  - {key: sentinel.password, type: text, format: verbatim, secret: true, text: Their password.}

kafka:
  - {key: mechanism, type: word, format: any-case, words: [PLAIN, SCRAM-SHA-256, SCRAM-SHA-512], aka: [sasl_mechanism],
     otherwise: "`PLAIN` with a username", text: "The SASL mechanism, in any case."}
  - {key: schema_registry, short: url, field: Registry, aka: [registry, schema_registry_url],
     text: "The Confluent-style registry that Avro messages need. It also works with `address: local`."}
  - {key: schema_registry.url, type: url, secret: true, required: true, example: "https://host:8081", aka: [address],
     text: The registry's URL.}
  - {key: schema_registry.username, type: text, format: verbatim, aka: [user], text: It overrides the URL's user.}
  - {key: schema_registry.password, type: text, format: verbatim, secret: true, text: It overrides the URL's password.}
  - {key: schema_registry.tls, type: boolean, format: tls, use: [tls], aka: [ssl], text: As a connection's `tls`.}

feature_server:
  - {key: token, type: text, format: token, secret: true, required: true, example: '"${PUBLISH_TOKEN}"', aka: [api_key],
     text: The server's `serving.publish_token`.}

secure:
  - {key: tls, type: boolean, format: tls, use: [tls], aka: [ssl], otherwise: "`false`",
     text: "`true` trusts the system's roots. A mapping also turns TLS on. Elasticsearch, a schema registry and a feature server use TLS for
       `https://`, and need this key only for the settings below."}

tls:
  - {key: ca, type: path, format: pem, otherwise: system roots, text: The path of the PEM certificates to trust instead.}
  - {key: cert, type: path, format: pem, needs: key, example: client.pem, text: "The path of a client certificate, in PEM."}
  - {key: key, type: path, format: pem, needs: cert, example: client.key, aka: [primary_key], text: The path of its key.}
  - {key: server_name, type: text, otherwise: the host, text: The name expected in the server's certificate.}

s3:
  - {key: kind, type: text, field: "-", aka: [type], otherwise: told from the name, text: "`s3`."}
  - {key: endpoint, type: url, example: "https://host:9000", text: "The URL of an S3-compatible server, with no path."}
  - {key: region, type: text, text: The bucket's region.}
  - {key: access_key, type: text, text: The id of an access key.}
  - {key: secret_key, type: text, format: verbatim, secret: true, text: Its secret.}
  - {key: session_token, type: text, format: verbatim, secret: true, text: The token of temporary keys.}
  - {key: credentials, type: word, words: [anonymous, instance], text: "In place of keys: `instance` for the host's role, or `anonymous`."}
  - {key: profile, type: text, text: "In place of keys: an [AWS profile](object-storage.md#profiles-and-roles), which may assume a role."}
  - {key: tls, type: boolean, format: tls, use: [tls], aka: [ssl], text: As for other connections.}
