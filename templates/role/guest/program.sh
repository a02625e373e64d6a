# shellcheck shell=sh
# require PROGRAM... fails unless the image has each program.
require() {
  for program; do
    command -v "$program" >/dev/null || {
      echo "The image has no $program, and the role has \`install: false\`." >&2
      return 127
    }
  done
}

# prepare_service USER creates a service's account unless it exists, and makes systemd read the new unit.
prepare_service() {
  id "$1" >/dev/null 2>&1 || useradd --system --user-group --no-create-home --home-dir /nonexistent --shell /bin/false "$1"
  systemctl daemon-reload
}
