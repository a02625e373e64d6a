# shellcheck shell=sh
# finish_interrupted_install completes an installation that a restart cut short. Until then, apt refuses to work.
finish_interrupted_install() {
  for update in /var/lib/dpkg/updates/[0-9]*; do
    # This fails if another program is installing right now. apt then waits for that program.
    [ ! -e "$update" ] || DEBIAN_FRONTEND=noninteractive dpkg --force-confold --configure -a || true
    return 0
  done
}

# local_packages FILE... installs package files. It replaces any installed version, even the same one, since a file may have been rebuilt.
# shellcheck disable=SC2154 # find_manager sets manager.
local_packages() {
  find_manager
  for file; do
    case $manager:$file in
    apt-get:*.rpm | zypper:*.deb | dnf:*.deb | yum:*.deb)
      echo "This guest uses $manager, which cannot install a .${file##*.} file." >&2
      return 1
      ;;
    esac
  done
  case $manager in
  apt-get)
    set -- --reinstall --allow-downgrades -o APT::Sandbox::User=root "$@"
    # The package lists are needed only for dependencies, so a guest with no mirror can still install the files.
    apt_install "$@" || { update_apt && apt_install "$@"; }
    ;;
  zypper) with_zypper_options --force --allow-unsigned-rpm -- "$@" ;;
  *)
    for file; do
      ! rpm --query --quiet "$(rpm --query --package "$file")" || "$manager" -y reinstall "$file"
    done
    "$manager" -y install "$@"
    ;;
  esac
}
