# Three nodes on one Postgres, to try on one machine. This file has not been run.
#
#   export POSTGRES_PASSWORD=$(openssl rand -hex 16)
#   docker compose -f deploy/compose.yaml up --build -d
#   docker compose -f deploy/compose.yaml exec node1 cat /data/admin.key
#
# For Qdrant too, first: export COMPOSE_PROFILES=qdrant DOSSIER_QDRANT=http://qdrant:6334
#
# Nothing here has TLS, so ports are published on this machine's loopback only.
name: dossier

x-node: &node
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  command: [serve, --plain-http]
  environment:
    DOSSIER_POSTGRES: postgres://dossier@postgres/dossier?sslmode=disable
    DOSSIER_QDRANT: ${DOSSIER_QDRANT:-}
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password}
  healthcheck:
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:7700/readyz"]
    interval: 5s
    start_period: 10m
  restart: unless-stopped
  stop_grace_period: 40s

services:
  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: dossier
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=dossier]
      interval: 2s
      retries: 30
    restart: unless-stopped
    volumes: ["postgres:/var/lib/postgresql/data"]

  qdrant:
    image: qdrant/qdrant:v1.19.0
    profiles: [qdrant]
    environment:
      QDRANT__TELEMETRY_DISABLED: "true"
    restart: unless-stopped
    volumes: ["qdrant:/qdrant/storage"]

  # It starts first, so that the admin key is in its folder.
  node1:
    <<: *node
    depends_on: {postgres: {condition: service_healthy}}
    ports: ["127.0.0.1:7701:7700"]
    volumes: ["node1:/data", "models:/cache"]

  node2:
    <<: *node
    depends_on: {node1: {condition: service_healthy}}
    ports: ["127.0.0.1:7702:7700"]
    volumes: ["node2:/data", "models:/cache"]

  node3:
    <<: *node
    depends_on: {node1: {condition: service_healthy}}
    ports: ["127.0.0.1:7703:7700"]
    volumes: ["node3:/data", "models:/cache"]

volumes: {postgres: {}, qdrant: {}, models: {}, node1: {}, node2: {}, node3: {}}
