# Three servers and three sentinels, to try on one machine:
#
#   export PICKET_PASSWORD=$(openssl rand -hex 16)
#   docker compose -f configs/docker/compose.yaml up --build --wait
#
# The dashboard is at http://127.0.0.1:28379, for the user "default" with that
# password. Sentinels name the servers as server-1 and so on, so a client must
# be on this file's network.

name: picket

x-picket: &picket
  build:
    context: ../..
    dockerfile: configs/docker/Dockerfile
  restart: unless-stopped
  # Time for a master to hand over, and to save its data.
  stop_grace_period: 2m

x-server: &server
  <<: *picket
  environment:
    PICKET_CONF_REQUIREPASS: ${PICKET_PASSWORD:?set PICKET_PASSWORD to letters and digits}
    PICKET_CONF_MASTERAUTH: ${PICKET_PASSWORD}
    # A server whose volume was lost must not start as an empty master.
    PICKET_CONF_SENTINEL_MANAGED: "yes"
    PICKET_CONF_HTTP_LISTEN: 0.0.0.0:8379
  healthcheck:
    test: wget -qO- http://127.0.0.1:8379/readyz
    interval: 2s
    start_period: 1m

x-sentinel: &sentinel
  <<: *picket
  environment:
    PICKET_CONF_REQUIREPASS: ${PICKET_PASSWORD}
    PICKET_CONF_SENTINEL_MONITOR: mymaster server-1 6379 2
    PICKET_CONF_SENTINEL_AUTH_PASS: mymaster "${PICKET_PASSWORD}"
    PICKET_CONF_SENTINEL_DOWN_AFTER_MILLISECONDS: mymaster 2000
    PICKET_CONF_HTTP_LISTEN: 0.0.0.0:28379
  healthcheck:
    test: wget -qO- http://127.0.0.1:28379/readyz
    interval: 2s
    start_period: 1m

# Each announces its name, since a container's address can change. --replicaof
# counts only until the sentinels have given a server its role.
services:
  server-1:
    <<: *server
    command: server --replica-announce-ip server-1
    volumes: [server-1:/data]
  server-2:
    <<: *server
    command: server --replica-announce-ip server-2 --replicaof server-1 6379
    volumes: [server-2:/data]
  server-3:
    <<: *server
    command: server --replica-announce-ip server-3 --replicaof server-1 6379
    volumes: [server-3:/data]

  sentinel-1:
    <<: *sentinel
    command: sentinel --sentinel announce-ip sentinel-1
    volumes: [sentinel-1:/data]
    ports: ["127.0.0.1:28379:28379"]
  sentinel-2:
    <<: *sentinel
    command: sentinel --sentinel announce-ip sentinel-2
    volumes: [sentinel-2:/data]
  sentinel-3:
    <<: *sentinel
    command: sentinel --sentinel announce-ip sentinel-3
    volumes: [sentinel-3:/data]

volumes:
  server-1:
  server-2:
  server-3:
  sentinel-1:
  sentinel-2:
  sentinel-3:
