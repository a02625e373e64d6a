# shellcheck shell=sh
# Arguments: DONE FAILED [STATUS]
# Prints the result of the first boot. Line 1 says whether it finished. Line 2 says why it failed, or is empty.
# With cloud-init, line 3 lists the modules that have failed in any boot of this machine, and the contents of STATUS follow.
if [ -e "$1" ]; then echo finished; else echo unfinished; fi
printf '%s\n' "$(head -n 1 "$2" 2>/dev/null)"
if [ $# -gt 2 ]; then
  # cloud-init empties STATUS at each boot, but keeps its log. The log may begin with the boots of the machine that the image was made from.
  awk -v folder="/instances/$(cat /var/lib/cloud/data/instance-id)" '
    index($0, folder) { ours = 1 }
    ours && /^[-0-9]+ [0-9:,]+ - [a-z_.]+\[WARNING\]: Running module [^ ]+ .* failed$/ { printf "%s ", $7 }
  ' /var/log/cloud-init.log 2>/dev/null
  echo
  cat "$3"
fi
