# shellcheck shell=sh
# Arguments: PID
# Ends a job's runner and its commands. They get ten seconds to clean up.
kill -s TERM -- "-$1"
for _ in 1 2 3 4 5 6 7 8 9 10; do
  [ -e "/proc/$1" ] || exit 0
  sleep 1
done
kill -s KILL -- "-$1"
