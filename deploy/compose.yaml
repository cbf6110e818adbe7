# HAProxy, two replicas and Valkey. It needs kiln.json and .env beside it: see docs/reference/deploying.md.
name: kiln

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-replica: &replica
  <<: *confined
  build: {context: .., dockerfile: deploy/Dockerfile, target: cpu}
  environment:
    KILN_CONFIG: /run/secrets/kiln.json
    KILN_STORE: redis://:${VALKEY_PASSWORD:?put VALKEY_PASSWORD in deploy/.env}@valkey:6379/0
    KILN_DRAIN_DELAY_MS: "2000"
  secrets: [kiln.json]
  networks: [default, store]
  mem_limit: ${REPLICA_MEMORY:-4g}
  stop_grace_period: 35s # above the drain delay plus the grace period
  depends_on:
    valkey: {condition: service_healthy}

services:
  haproxy:
    <<: *confined
    image: haproxy:3.0-alpine
    environment:
      BALANCER_LISTEN: ":8080"
      FOLLOW_DNS: "1"
      REPLICA_1: kiln-1:8080
      REPLICA_2: kiln-2:8080
    volumes: ["./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    ports: ["${PUBLISH:-127.0.0.1:8080}:8080"]
    stop_grace_period: 35s
    depends_on:
      kiln-1: {condition: service_healthy}
      kiln-2: {condition: service_healthy}

  # Each replica has a port of its own on loopback, for the control routes and metrics.
  kiln-1:
    <<: *replica
    hostname: kiln-1
    ports: ["127.0.0.1:8081:8080"]

  kiln-2:
    <<: *replica
    hostname: kiln-2
    ports: ["127.0.0.1:8082:8080"]

  valkey:
    <<: *confined
    image: valkey/valkey:8-alpine
    user: valkey
    # A job is on disk before its 202, and is never evicted.
    command:
      - valkey-server
      - --requirepass
      - ${VALKEY_PASSWORD}
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory
      - ${VALKEY_MEMORY:-2gb}
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${VALKEY_PASSWORD}
    healthcheck:
      test: [CMD-SHELL, "valkey-cli ping | grep -q PONG"]
      interval: 2s
      start_period: 2m
    volumes: ["jobs:/data"]
    networks: [store]

networks:
  store: {internal: true}

secrets:
  kiln.json: {file: ./kiln.json}

volumes:
  jobs:
