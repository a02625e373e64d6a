# shellcheck shell=sh
# PATH PREVIOUS UPLOAD MODE CHECK RELOAD installs a service's configuration. It exits 65 if CHECK
# refuses it, and 69 if RELOAD fails; the old configuration then stays. PREVIOUS holds the old one
# until the new one serves, and so also marks a change that was cut short.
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
