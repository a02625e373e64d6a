# shellcheck shell=sh
# install_node_exporter MIRROR VERSION SHA256
install_node_exporter() {
  release=node_exporter-$2.linux-$(platform)
  scratch
  download "$1" "v$2" "$release.tar.gz" sha256sums.txt "$3"
  tar -xzf "$release.tar.gz" "$release/node_exporter"
  install -D -m 755 "$release/node_exporter" /usr/local/bin/node_exporter
}
