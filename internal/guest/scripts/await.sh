# shellcheck shell=sh
# FILE... waits for any of the files, and exits 75 if none appears in about half a minute.
# It is bounded because sshd does not end it when the connection goes.
tries=60
while :; do
  for file; do
    [ ! -e "$file" ] || exit 0
  done
  [ $((tries -= 1)) -gt 0 ] || exit 75
  sleep 0.5
done
