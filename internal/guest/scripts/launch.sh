# shellcheck shell=sh
# Arguments: JOB TOKEN SEEN
# Starts a job's runner in a session and a systemd scope of its own. So neither sshd nor logind ends it, or what it leaves running.
set -- /bin/sh "$1/runner" "$@"
[ ! -d /run/systemd/system ] || set -- systemd-run --quiet --scope --description='Provisioning by Drover' "$@"
setsid "$@"
