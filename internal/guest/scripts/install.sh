# shellcheck shell=sh
# Arguments: PATH PREVIOUS UPLOAD MODE CHECK RELOAD
# Installs a service's configuration. Exits with 65 if CHECK rejects it, and with 69 if RELOAD fails.
# In both cases the old configuration stays. PREVIOUS holds the old configuration until the new one
# is loaded, so a leftover PREVIOUS shows that a change was interrupted.
set -e
path=$1 previous=$2 upload=$3 mode=$4 check=$5 reload=$6
exec >&2
trap '' PIPE HUP
# An attempt whose worker died may still be running.
exec 9<"$(dirname "$previous")"
flock 9
trap 'rm -rf "${upload%/*}" "$path.new"' EXIT

install -D -m "$mode" "$upload" "$path.new"
sh -c "$check" 9<&- || exit 65
if [ ! -e "$previous" ]; then
  old=$path
  [ -e "$old" ] || old=/dev/null
  install -D -m 600 "$old" "$previous"
fi
mv -f "$path.new" "$path"
if ! sh -c "$reload" 9<&-; then
  if [ -s "$previous" ]; then
    cat "$previous" >"$path"
    ! sh -c "$reload" 9<&- >/dev/null 2>&1 || rm -f "$previous"
  fi
  exit 69
fi
rm -f "$previous"
