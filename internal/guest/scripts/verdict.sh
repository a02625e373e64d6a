# shellcheck shell=sh
# DONE FAILED [STATUS] prints what first boot left, on lines of its own: whether it got to its end,
# and why it failed. cloud-init's STATUS file follows.
if [ -e "$1" ]; then echo finished; else echo unfinished; fi
printf '%s\n' "$(head -n 1 "$2" 2>/dev/null)"
if [ $# -gt 2 ]; then cat "$3"; fi
