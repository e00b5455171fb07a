# A cluster to try on one machine. It has no TLS, so its ports are published only on loopback.
#
#   docker compose -f deploy/compose/compose.yml up --build
#   export OPKILN_SERVER=127.0.0.1:7433,127.0.0.1:7434
name: opkiln

x-opkiln: &opkiln
  build: {context: ../.., dockerfile: deploy/image/Dockerfile}
  environment: {OPKILN_QUEUE_SECRET_FILE: /run/opkiln/secret}
  depends_on:
    valkey: {condition: service_started}
    secret: {condition: service_completed_successfully}
  read_only: true
  restart: unless-stopped

x-server: &server
  <<: *opkiln
  command: >-
    opkiln-server --queue valkey://valkey --workers 1 --cache-dir /var/lib/opkiln/cache
    --listen 0.0.0.0:7433 --metrics 0.0.0.0:9433 --insecure

services:
  # A file of the host would keep its owner and mode, and the image's user might not read it.
  secret:
    build: {context: ../.., dockerfile: deploy/image/Dockerfile}
    command:
      - sh
      - -c
      - test -s secret || (umask 077 && head -c 24 /dev/urandom | base64 > secret)
    working_dir: /var/lib/opkiln
    volumes: ["secret:/var/lib/opkiln"]
  valkey:
    image: valkey/valkey:9
    command: [valkey-server, --save, ""]
  server-a:
    <<: *server
    ports: ["127.0.0.1:7433:7433"]
    volumes: ["cache-a:/var/lib/opkiln", "secret:/run/opkiln:ro"]
  server-b:
    <<: *server
    ports: ["127.0.0.1:7434:7433"]
    volumes: ["cache-b:/var/lib/opkiln", "secret:/run/opkiln:ro"]
  worker:
    <<: *opkiln
    command: opkiln-worker --queue valkey://valkey
    volumes: ["secret:/run/opkiln:ro"]
    deploy: {replicas: 2}
  prometheus:
    image: prom/prometheus:v2.53.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
  grafana:
    image: grafana/grafana:11.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/opkiln.json
    volumes:
      - ../grafana/dashboard.json:/etc/grafana/opkiln.json:ro
      - ./datasource.yml:/etc/grafana/provisioning/datasources/opkiln.yml:ro

volumes:
  secret:
  cache-a:
  cache-b:
