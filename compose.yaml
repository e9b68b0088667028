# The fulfilment example on one machine, for those who would rather use Docker than `saga dev`:
#
#   export SAGA_CONSOLE_TOKEN=$(openssl rand -hex 20)
#   docker compose up --build
#
# Kafka, the registry and PostgreSQL have no passwords here, so ports are published to this machine only.
name: saga

x-saga: &saga
  build: .
  restart: on-failure
  read_only: true
  cap_drop: [ALL]
  environment: &settings
    SAGA_KAFKA_BOOTSTRAP: kafka:19092
    SAGA_REGISTRY_URL: http://registry:8081/apis/ccompat/v7
    SAGA_POSTGRES_URL: postgresql://postgres@postgres:5432/postgres
  depends_on:
    provision: {condition: service_completed_successfully}

services:
  worker:
    <<: *saga
    command: [run, "${APP:-processor.examples.fulfilment:app}"]
    deploy: {replicas: 2}

  mirror:
    <<: *saga
    command: [mirror, "${APP:-processor.examples.fulfilment:app}"]

  console:
    <<: *saga
    command: [console, "${APP:-processor.examples.fulfilment:app}"]
    environment:
      <<: *settings
      SAGA_CONSOLE_TOKEN: ${SAGA_CONSOLE_TOKEN:?Set it to 20 or more random characters}
    ports: ["127.0.0.1:8080:8080"]

  provision:
    <<: *saga
    command: [provision, "${APP:-processor.examples.fulfilment:app}", --partitions, "4"]
    depends_on:
      topics: {condition: service_completed_successfully}
      registry: {condition: service_healthy}

  # The topics that other services would own.
  topics:
    image: &kafka docker.io/apache/kafka:4.3.2
    entrypoint: [sh, -ec]
    command:
      - for topic in ${TOPICS:-orders payments shipping}; do
        /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --create --if-not-exists --partitions 4 --topic $$topic;
        done
    depends_on: [kafka]

  kafka:
    image: *kafka
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://0.0.0.0:19092,OUTSIDE://0.0.0.0:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]

  registry:
    image: docker.io/apicurio/apicurio-registry:3.3.3
    environment:
      QUARKUS_HTTP_PORT: 8081
      # In memory, it would forget the schemas of the records that Kafka keeps.
      APICURIO_STORAGE_KIND: sql
      APICURIO_STORAGE_SQL_KIND: postgresql
      APICURIO_DATASOURCE_URL: jdbc:postgresql://postgres:5432/postgres
      APICURIO_DATASOURCE_USERNAME: postgres
    ports: ["127.0.0.1:8081:8081"]
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/8081"]
      interval: 2s
      retries: 60
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: docker.io/library/postgres:18
    environment:
      POSTGRES_HOST_AUTH_METHOD: trust
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 2s
      retries: 60
    volumes: ["postgres:/var/lib/postgresql"]

volumes:
  kafka:
  postgres:
