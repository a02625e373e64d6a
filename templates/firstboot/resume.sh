# shellcheck shell=sh
# cloud-init runs this at every boot, just before it would run the scripts of first boot. It starts those only once, so if one
# of them reboots the guest, it never runs the rest. This runs Drover's last script after such a reboot.
# After a power cut or a shutdown it does not, since that has interrupted the user's script.
state=/var/lib/drover
if [ -e $state/done ] || [ -e $state/failed ]; then
  exit 0
fi
mkdir -p $state
# systemd stops this unit when the guest goes down.
systemd-run --quiet --unit drover-reboot --property RemainAfterExit=yes \
  --property "ExecStop=-/bin/sh -c 'systemctl list-jobs | grep -q reboot.target && touch $state/rebooted'" true 2>/dev/null
if [ -e $state/rebooted ]; then
  rm $state/rebooted
  [ ! -e /var/lib/cloud/instance/sem/config_scripts_user ] || exec /var/lib/cloud/instance/scripts/zz-drover-finish
fi
