# A shared Temporal for Drover, with one worker. docs/team.md says how to use it.
# Nothing here asks for a login, so the ports are on loopback only.

x-admin-tools: &admin-tools
  image: temporalio/admin-tools:1.32.0
  volumes:
    - ./docker:/drover:ro

services:
  postgres:
    image: postgres:16.15-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: temporal
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the image first runs a server of its own on the socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=temporal]
      interval: 2s
      retries: 60

  schema:
    <<: *admin-tools
    command: [sh, /drover/schema.sh]
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: "5432"
      SQL_USER: temporal
      SQL_PASSWORD: temporal
    depends_on:
      postgres: {condition: service_healthy}

  temporal:
    image: temporalio/server:1.32.0
    restart: unless-stopped
    environment:
      DB: postgres12
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: temporal
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /drover/temporal.yaml
      LOG_LEVEL: warn
      TEMPORAL_ALLOW_NO_AUTH: "true"
    volumes:
      - ./docker:/drover:ro
    ports:
      - 127.0.0.1:7233:7233
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 2s
      retries: 60
    depends_on:
      schema: {condition: service_completed_successfully}

  namespace:
    <<: *admin-tools
    command: [sh, /drover/namespace.sh]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    depends_on:
      temporal: {condition: service_healthy}

  ui:
    image: temporalio/ui:2.54.1
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_DISABLE_NEWS_FETCH: "true"
      TEMPORAL_START_WORKFLOW_DISABLED: "true"
    ports:
      - 127.0.0.1:8233:8080
    depends_on:
      temporal: {condition: service_healthy}

  worker:
    build:
      context: .
      args:
        DROVER_UID: ${DROVER_UID:-1000}
    restart: unless-stopped
    init: true
    command: [worker, --metrics, "0.0.0.0:9090"]
    # Its steps get five seconds.
    stop_grace_period: 15s
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      DROVER_SEAL_KEY: ${DROVER_SEAL_KEY:?make one with openssl rand -base64 32}
    volumes:
      - ${DROVER_SSH_DIR:?name the folder of the SSH key and known_hosts for the worker}:/home/drover/.ssh:ro
      - images:/home/drover/.cache
    ports:
      - 127.0.0.1:9090:9090
    depends_on:
      namespace: {condition: service_completed_successfully}

volumes:
  database:
  images:
