# shellcheck shell=sh
# Arguments: OWNER...
# Prints a line for each owner: the user ID and group ID that chown gives a file, or "unknown".
for owner; do
  probe=$(mktemp) || exit
  { chown -- "$owner" "$probe" 2>/dev/null && stat -c '%u %g' "$probe"; } || echo unknown
  rm "$probe"
done
