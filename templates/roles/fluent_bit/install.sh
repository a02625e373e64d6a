# shellcheck shell=sh
# install_fluent_bit MIRROR VERSION SHA256 adds the publisher's signed repository, and installs one version from it.
install_fluent_bit() {
  has apt-get || {
    echo "Drover installs Fluent Bit only with apt. Use an image that has it, and \`install: false\`." >&2
    return 127
  }
  scratch
  fetch "$1" fluentbit.key
  [ -z "$3" ] || verify fluentbit.key "$3"
  install -D -m 644 fluentbit.key /etc/apt/keyrings/fluent-bit.asc

  # shellcheck disable=SC1091 # It is on the guest.
  suite=$(. /etc/os-release && echo "$ID/$VERSION_CODENAME $VERSION_CODENAME")
  mode=644
  case $1 in *@*) mode=600 ;; esac
  printf 'deb [signed-by=/etc/apt/keyrings/fluent-bit.asc] %s/%s main\n' "$1" "$suite" |
    install -D -m $mode /dev/stdin /etc/apt/sources.list.d/fluent-bit.list
  [ ! -e /opt/fluent-bit ] || apt-mark unhold fluent-bit
  packages "+fluent-bit=$2"
  apt-mark hold fluent-bit
}
