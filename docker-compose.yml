# Feeder and all that it talks to, for trying it out. Nothing here has a password, so every port is on loopback.
# docs/reference/deploy.md says how to use it, and how much of it is tested.
name: feeder

x-checked: &checked {interval: 5s, timeout: 5s, retries: 12, start_period: 90s}
x-healthy: &healthy {condition: service_healthy}
x-lasting: &lasting {restart: unless-stopped}
x-feeder: &feeder
  <<: *lasting
  build: .
  pull_policy: build
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  stop_grace_period: 15s
x-config: &config ./deploy/compose/feeder.yaml:/etc/feeder/feeder.yaml:ro
x-data: &data ./examples/data:/data:ro

services:
  postgres:
    <<: *lasting
    image: postgres:17.6-alpine
    environment: {POSTGRES_USER: temporal, POSTGRES_PASSWORD: temporal}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck: {<<: *checked, test: [CMD, pg_isready, -h, 127.0.0.1, -U, temporal]}

  temporal:
    <<: *lasting
    image: temporalio/auto-setup:1.29.7
    environment: {DB: postgres12, DB_PORT: "5432", POSTGRES_SEEDS: postgres, POSTGRES_USER: temporal, POSTGRES_PWD: temporal}
    ports: ["127.0.0.1:7233:7233"]
    depends_on: {postgres: *healthy}
    # The image registers the namespace after the server has started.
    healthcheck: {<<: *checked, test: [CMD, temporal, operator, namespace, describe, --namespace, default, --address, "temporal:7233"]}

  temporal-ui:
    <<: *lasting
    image: temporalio/ui:2.51.0
    environment: {TEMPORAL_ADDRESS: "temporal:7233"}
    ports: ["127.0.0.1:8233:8080"]
    depends_on: {temporal: *healthy}
    healthcheck: {<<: *checked, test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/"]}

  redis:
    <<: *lasting
    image: redis:8.8.2-alpine
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck: {<<: *checked, test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]}

  elasticsearch:
    <<: *lasting
    image: docker.elastic.co/elasticsearch/elasticsearch:8.19.7
    environment: {discovery.type: single-node, xpack.security.enabled: "false", ingest.geoip.downloader.enabled: "false", ES_JAVA_OPTS: -Xms512m -Xmx512m}
    ports: ["127.0.0.1:9200:9200"]
    volumes: ["elasticsearch:/usr/share/elasticsearch/data"]
    healthcheck: {<<: *checked, test: [CMD, curl, -fs, "http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow&timeout=1s"]}

  milvus:
    <<: *lasting
    image: milvusdb/milvus:v2.4.9
    command: [milvus, run, standalone]
    environment: {DEPLOY_MODE: STANDALONE, ETCD_USE_EMBED: "true", ETCD_DATA_DIR: /var/lib/milvus/etcd, COMMON_STORAGETYPE: local}
    security_opt: ["seccomp:unconfined"]
    ports: ["127.0.0.1:19530:19530"]
    volumes: ["milvus:/var/lib/milvus"]
    healthcheck: {<<: *checked, test: [CMD, curl, -fs, "http://127.0.0.1:9091/healthz"]}

  kafka:
    <<: *lasting
    image: apache/kafka:4.1.1
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:9092,HOST://:29092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:9092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:29092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    # Feeder creates no topic, so this does.
    healthcheck:
      <<: *checked
      interval: 15s
      timeout: 30s
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --create, --if-not-exists, --topic, cms-changes]

  worker:
    <<: *feeder
    command: [feeder, worker, -c, /etc/feeder/feeder.yaml, --listen, "0.0.0.0:9464"]
    # Sorts and the rows of a database go to temporary files, which in /tmp would take memory.
    environment: {TMPDIR: /var/lib/feeder}
    volumes: [*config, *data, "worker:/var/lib/feeder"]
    depends_on: {temporal: *healthy, redis: *healthy, elasticsearch: *healthy, milvus: *healthy, kafka: *healthy}
    healthcheck: {<<: *checked, test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9464/healthz"]}

  # It publishes each pipeline once and applies the schedules, and then ends. A version that is held does not stop it.
  publish:
    <<: *feeder
    restart: "no"
    command:
      - sh
      - -ec
      - for name in editorial users movie-tags movie-vectors popular; do feeder run $$name -c /etc/feeder/feeder.yaml || [ $$? = 3 ]; done; feeder apply -c /etc/feeder/feeder.yaml
    volumes: [*config, *data]
    depends_on: {worker: *healthy}

  serve:
    <<: *feeder
    command: [feeder-serve, -c, /etc/feeder/feeder.yaml, --listen, "0.0.0.0:8080"]
    ports: ["127.0.0.1:8080:8080"]
    volumes: [*config, "serve:/var/lib/feeder"]
    depends_on: {publish: {condition: service_completed_successfully}}
    healthcheck: {<<: *checked, test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/readyz"]}

  pumpkin:
    <<: *feeder
    command: [feeder-pumpkin, -c, /etc/feeder/feeder.yaml, --listen, "0.0.0.0:8000"]
    ports: ["127.0.0.1:8000:8000"]
    volumes: [*config, "pumpkin:/var/lib/feeder"]
    depends_on: {serve: {condition: service_started}}
    healthcheck: {<<: *checked, test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8000/readyz"]}

  prometheus:
    <<: *lasting
    image: prom/prometheus:v3.5.0
    command: [--config.file=/deploy/compose/prometheus.yml, --storage.tsdb.path=/prometheus]
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy:/deploy:ro", "prometheus:/prometheus"]
    healthcheck: {<<: *checked, test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]}

  grafana:
    <<: *lasting
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /deploy/grafana/feeder.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana:/deploy/grafana:ro
      - ./deploy/compose/grafana/datasource.yml:/etc/grafana/provisioning/datasources/feeder.yml:ro
      - ./deploy/compose/grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/feeder.yml:ro
    depends_on: {prometheus: *healthy}
    healthcheck: {<<: *checked, test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]}

volumes: {postgres: {}, redis: {}, elasticsearch: {}, milvus: {}, kafka: {}, worker: {}, serve: {}, pumpkin: {}, prometheus: {}}
