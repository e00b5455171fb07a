#!/usr/bin/env bash
# Runs Valkey, three servers and two workers on loopback, until Ctrl-C. Nothing is kept.
set -euo pipefail

folder=$(mktemp -d)
trap 'jobs -p | xargs -r kill; wait; rm -rf "$folder"' EXIT
export OPKILN_QUEUE_SECRET_FILE=$folder/secret
openssl rand -hex 32 >"$OPKILN_QUEUE_SECRET_FILE"

port=$(python -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
valkey-server --bind 127.0.0.1 --port "$port" --save '' --dir "$folder" >/dev/null &
timeout 10 sh -c "until valkey-cli -p $port ping >/dev/null 2>&1; do sleep 0.05; done"
queue=valkey://127.0.0.1:$port

for _ in 1 2; do
  opkiln-worker --queue "$queue" &
done
servers=()
for name in a b c; do
  mkfifo "$folder/$name.ready"
  opkiln-server --queue "$queue" --workers 1 --listen 127.0.0.1:0 --cache-dir "$folder/$name" \
    >"$folder/$name.ready" &
  read -r ready <"$folder/$name.ready"
  servers+=("${ready#*listen=}")
done

echo "export OPKILN_SERVER=$(IFS=, && echo "${servers[*]}")"
wait
