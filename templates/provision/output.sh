# shellcheck shell=sh
# shellcheck disable=SC2154 # job.sh sets job.
# capture BYTES runs the job's command, and keeps at most that much of what it prints.
capture() {
  {
    (run_script "$job/command")
    echo $? >"$job/status"
  } | head -c "$1" >"$job/value"
  read -r status <"$job/status"
  # A command that prints too much is ended by the closed pipe. Drover then reports the size.
  [ "$status" = 0 ] || [ "$(wc -c <"$job/value")" = "$1" ] || exit "$status"
}
