# shellcheck shell=sh
# sshd_settings USER prints the settings that sshd applies to a user.
sshd_settings() { sshd -T -C "user=$1,host=localhost,addr=127.0.0.1"; }

# sshd_follows FILE USER succeeds if each indented setting of the file is in effect. It prints those that are not.
sshd_follows() {
  settings=$(sshd_settings "$2") || return
  ! sed -n 's/^  //p' "$1" | grep -vixF "$settings"
}

# apply_sshd_file FILE USER makes sure that sshd applies a file in sshd_config.d.
# OpenSSH before 8.4 may ignore that file, so its text is then added to sshd_config itself.
apply_sshd_file() {
  command -v sshd >/dev/null || return 0
  mkdir -p /var/run/sshd # Debian's sshd needs this folder, even to print its settings.
  ! sshd_follows "$@" >/dev/null || return 0

  # The file is replaced, not edited, because it may be a link into a read-only /usr.
  config=/etc/ssh/sshd_config
  cp -p $config $config.new
  sed '/^# Written by Drover, for ssh_password/,/^Match all$/d' $config >$config.new
  # "Match all" ends the block, so lines that are added later apply to everyone.
  { echo && cat "$1" && echo 'Match all'; } >>$config.new
  mv $config.new $config
  if ! sshd_follows "$@"; then
    echo "sshd does not apply these settings to $2. Look for an earlier Match block in $config." >&2
    return 1
  fi
  reload_sshd "$2"
}

# use_host_key FILE makes sshd present a host key that has been replaced.
use_host_key() {
  ! command -v restorecon >/dev/null || restorecon "$1" "$1.pub"
  mkdir -p /var/run/sshd
  reload_sshd root
}

# reload_sshd USER makes sshd read its files again. An sshd that is started for each connection has no pid file, and needs no reload.
reload_sshd() {
  pid_file=$(sshd_settings "$1" | sed -n 's/^pidfile //Ip')
  [ ! -s "$pid_file" ] || kill -HUP "$(cat "$pid_file")"
}
