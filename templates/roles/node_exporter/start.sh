# shellcheck shell=sh
# serving succeeds if node_exporter's own metrics can be read from the port.
serving() {
  curl --disable --fail --silent --max-time 15 --noproxy '*' "http://127.0.0.1:$metrics_port/metrics" | grep -q '^node_exporter_build_info'
}

# start_node_exporter PORT
start_node_exporter() {
  # shellcheck disable=SC2034 # reload reads patience.
  metrics_port=$1 patience=120
  reload node-exporter "$1/tcp"
}
