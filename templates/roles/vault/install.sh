# shellcheck shell=sh
# install_vault MIRROR VERSION SHA256
install_vault() {
  archive=vault_$2_linux_$(platform).zip
  scratch
  download "$1" "$2" "$archive" "vault_$2_SHA256SUMS" "$3"
  python3 -m zipfile -e "$archive" . # Every guest with cloud-init has Python, but not all have unzip.
  install -D -m 755 vault /usr/local/bin/vault
}
