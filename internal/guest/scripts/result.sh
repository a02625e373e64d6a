# shellcheck shell=sh
# Arguments: DONE FAILED [STATUS]
# Prints the result of the first boot. Line 1 says whether it finished. Line 2 says why it failed, or is empty.
# The contents of cloud-init's STATUS file follow.
if [ -e "$1" ]; then echo finished; else echo unfinished; fi
printf '%s\n' "$(head -n 1 "$2" 2>/dev/null)"
if [ $# -gt 2 ]; then cat "$3"; fi
