# A cluster to try on one machine. It has no TLS, so its ports are published only on loopback.
#
#   openssl rand -hex 32 > deploy/compose/secret
#   docker compose -f deploy/compose/compose.yml up --build
#   export OPKILN_SERVER=127.0.0.1:7433,127.0.0.1:7434
name: opkiln

x-opkiln: &opkiln
  build: {context: ../.., dockerfile: deploy/image/Dockerfile}
  environment: {OPKILN_QUEUE_SECRET_FILE: /run/secrets/cluster}
  secrets: [cluster]
  depends_on: [valkey]
  read_only: true
  restart: unless-stopped

x-server: &server
  <<: *opkiln
  command: >-
    opkiln-server --queue valkey://valkey --workers 1 --cache-dir /var/lib/opkiln/cache
    --listen 0.0.0.0:7433 --metrics 0.0.0.0:9433 --insecure

services:
  valkey:
    image: valkey/valkey:9
    command: [valkey-server, --save, ""]
  server-a:
    <<: *server
    ports: ["127.0.0.1:7433:7433"]
    volumes: ["cache-a:/var/lib/opkiln"]
  server-b:
    <<: *server
    ports: ["127.0.0.1:7434:7433"]
    volumes: ["cache-b:/var/lib/opkiln"]
  worker:
    <<: *opkiln
    command: opkiln-worker --queue valkey://valkey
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

secrets:
  cluster: {file: ./secret}

volumes:
  cache-a:
  cache-b:
