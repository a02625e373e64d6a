# A shared Temporal server for Drover, with one worker. docs/team.md explains how to use it.
# Temporal and PostgreSQL accept only clients with a certificate. docker/certificates.sh creates the certificates.
# There is no web UI here, because every local user could then act with the UI's certificate. Use `drover ui` instead.

# A container that reads a private key runs as the user who owns the key file.
# The images have no account for that UID, and Temporal does not start without a user name, so these containers also set USER.
x-owner: &owner
  user: "${DROVER_UID:?set it to the output of id -u}"

x-admin-tools: &admin-tools
  <<: *owner
  image: temporalio/admin-tools:1.32.0
  volumes:
    - ./docker:/drover:ro
    - ${DROVER_CERTS:?set it to the folder that docker/certificates.sh created}/temporal:/certs:ro

services:
  postgres:
    image: postgres:16.15-bookworm
    restart: unless-stopped
    entrypoint: [sh, /drover/postgres.sh]
    environment:
      CERTS: /certs
      POSTGRES_USER: temporal
      # The image requires a password, but password login is not possible.
      POSTGRES_PASSWORD: unused
    volumes:
      - ./docker:/drover:ro
      - ${DROVER_CERTS:?set it to the folder that docker/certificates.sh created}/postgres:/certs:ro
      - database:/var/lib/postgresql/data
    healthcheck:
      # Check over TCP: during its setup, the image runs a temporary server that listens only on the Unix socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=temporal]
      interval: 2s
      retries: 60

  schema:
    <<: *admin-tools
    command: [sh, /drover/schema.sh]
    environment:
      USER: temporal
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: "5432"
      SQL_USER: temporal
      SQL_TLS: "true"
      SQL_TLS_CA_FILE: /certs/ca.pem
      SQL_TLS_CERT_FILE: /certs/cert.pem
      SQL_TLS_KEY_FILE: /certs/key.pem
    depends_on:
      postgres: {condition: service_healthy}

  temporal:
    <<: *owner
    image: temporalio/server:1.32.0
    restart: unless-stopped
    environment:
      USER: temporal
      DB: postgres12
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      SQL_TLS_ENABLED: "true"
      SQL_HOST_VERIFICATION: "true"
      SQL_CA: /certs/ca.pem
      SQL_CERT: /certs/cert.pem
      SQL_CERT_KEY: /certs/key.pem
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /drover/temporal.yaml
      LOG_LEVEL: warn
      # There is no authorization: any valid certificate gives full access.
      TEMPORAL_ALLOW_NO_AUTH: "true"
      TEMPORAL_TLS_REQUIRE_CLIENT_AUTH: "true"
      TEMPORAL_TLS_SERVER_CA_CERT: /certs/ca.pem
      TEMPORAL_TLS_SERVER_CERT: /certs/cert.pem
      TEMPORAL_TLS_SERVER_KEY: /certs/key.pem
      TEMPORAL_TLS_INTERNODE_SERVER_NAME: temporal
      TEMPORAL_TLS_CLIENT1_CA_CERT: /certs/ca.pem
      TEMPORAL_TLS_CLIENT2_CA_CERT: /certs/ca.pem
      TEMPORAL_TLS_FRONTEND_CERT: /certs/cert.pem
      TEMPORAL_TLS_FRONTEND_KEY: /certs/key.pem
      TEMPORAL_TLS_FRONTEND_SERVER_NAME: temporal
    volumes:
      - ./docker:/drover:ro
      - ${DROVER_CERTS:?set it to the folder that docker/certificates.sh created}/temporal:/certs:ro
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
      USER: temporal
      CERTS: /certs
      TEMPORAL_ADDRESS: temporal:7233
    depends_on:
      temporal: {condition: service_healthy}

  worker:
    build:
      context: .
      args:
        DROVER_UID: ${DROVER_UID}
    restart: unless-stopped
    init: true
    command: [worker, --metrics, "0.0.0.0:9090"]
    # On SIGTERM, the worker gives running steps five seconds to finish.
    stop_grace_period: 15s
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_TLS_SERVER_CA_CERT_PATH: /certs/ca.pem
      TEMPORAL_TLS_CLIENT_CERT_PATH: /certs/cert.pem
      TEMPORAL_TLS_CLIENT_KEY_PATH: /certs/key.pem
      DROVER_SEAL_KEY: ${DROVER_SEAL_KEY:?create a key with openssl rand -base64 32}
    volumes:
      - ${DROVER_SSH_DIR:?set it to the folder with the SSH key and known_hosts for the worker}:/home/drover/.ssh:ro
      - ${DROVER_CERTS:?set it to the folder that docker/certificates.sh created}/worker:/certs:ro
      - images:/home/drover/.cache
    ports:
      - 127.0.0.1:9090:9090
    depends_on:
      namespace: {condition: service_completed_successfully}

volumes:
  database:
  images:
