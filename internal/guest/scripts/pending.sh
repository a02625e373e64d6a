# shellcheck shell=sh
# Prints what the guest is about to do with its power: a mode and the seconds until then, "undecided", or nothing.
# The checks follow the order in which a shutdown passes through them, so it cannot slip between two.

# For power_state, cloud-init leaves a copy of itself behind. That waits for the original to exit, tests the condition, and runs `shutdown`.
cloud_init_runs() {
  grep -lsx cloud-init /proc/[0-9]*/comm | while read -r comm; do tr '\0' ' ' <"${comm%comm}cmdline"; done 2>/dev/null |
    grep -q -e ' modules ' -e ' --all-stages '
}
undecided=
for round in 1 2 3 4 5 6 7 8 last; do
  cloud_init_runs || break
  [ $round != last ] || undecided=yes
  sleep 0.25
done
scheduled=$(cat /run/systemd/shutdown/scheduled 2>/dev/null)
if mode=$(going_down); then
  echo "$mode 0"
elif [ -n "$undecided" ]; then
  echo undecided
elif [ -n "$scheduled" ]; then
  mode=$(echo "$scheduled" | sed -n 's/^MODE=//p') at=$(echo "$scheduled" | sed -n 's/^USEC=//p')
  echo "$mode $((at / 1000000 - $(date +%s)))"
fi
