# shellcheck shell=sh
# shellcheck disable=SC2154 # steps.sh sets state.

# await_drover GATE waits until Drover has done its steps over SSH, and opens the gate.
await_drover() {
  : >"$state/step"
  mkdir -p /run/drover
  : >"/run/drover/waiting-$1"
  echo "drover: waiting for provisioning over SSH"
  until [ -e "$state/passed-$1" ]; do sleep 0.5; done
  rm "/run/drover/waiting-$1"
}

# hold_user_scripts GATE waits before the user's scripts. cloud-init has already marked them as run, so that mark is hidden meanwhile.
# If the guest is restarted now, cloud-init runs them in the next boot.
hold_user_scripts() {
  mark=/var/lib/cloud/instance/sem/config_scripts_user
  [ ! -e $mark ] || mv $mark $mark.held
  await_drover "$1"
  [ ! -e $mark.held ] || mv $mark.held $mark
}

# hold_end GATE waits after the user's scripts. If the guest is restarted now, resume.sh comes back to this point.
hold_end() {
  : >"$state/rebooted"
  await_drover "$1"
  rm -f "$state/rebooted"
}
