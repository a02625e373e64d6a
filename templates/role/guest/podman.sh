# shellcheck shell=sh
# prepare_podman installs the policy without which podman pulls nothing. Flatcar does so only if /etc/containers is empty.
prepare_podman() {
  policy=/etc/containers/policy.json
  [ -e $policy ] || [ ! -e /usr/share/podman$policy ] || install -D -m 644 /usr/share/podman$policy $policy
}
