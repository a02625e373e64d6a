# shellcheck shell=sh
# DONE FAILED [RESULT] prints what first boot left, on lines of its own: whether it got to its end,
# why it failed, and cloud-init's exit status. cloud-init's RESULT file follows.
if [ -e "$1" ]; then echo finished; else echo unfinished; fi
printf '%s\n' "$(head -n 1 "$2" 2>/dev/null)"
if [ $# -gt 2 ]; then
  PATH=$PATH:/usr/local/bin cloud-init status --wait >/dev/null 2>&1
  echo $?
  cat "$3"
fi
