# shellcheck shell=sh
has() { command -v "$1" >/dev/null; }

# packages ITEM... changes packages. An item is +NAME to install, -NAME to remove, or
# PROGRAM:DEB:RPM to install a package that a role needs, unless the guest already has PROGRAM.
# If $keep_installed is set, a package that is already installed is not upgraded.
packages() {
  find_manager 2>/dev/null || true
  # Skip the removal of a package that is not installed: it would be an error if no repository has that package.
  for item; do
    shift
    case $item in
    +*) { [ -n "${keep_installed-}" ] && installed "${item#+}"; } || set -- "$@" "$item" ;;
    -*) ! installed "${item#-}" || set -- "$@" "$item" ;;
    *)
      names=${item#*:}
      if has "${item%%:*}"; then
        continue
      elif [ "$manager" = apt-get ]; then
        set -- "$@" "+${names%:*}"
      else
        set -- "$@" "+${names#*:}"
      fi
      ;;
    esac
  done
  [ $# -gt 0 ] || return 0
  case $manager in
  zypper) with_zypper "$@" ;;
  apt-get) with_apt "$@" ;;
  dnf | yum)
    with_dnf install + "$@"
    with_dnf remove - "$@"
    ;;
  *) find_manager ;;
  esac
}

# find_manager sets $manager to the guest's package manager.
find_manager() {
  for manager in zypper apt-get dnf yum ''; do
    ! has "$manager" || return 0
  done
  echo 'This guest has none of apt-get, dnf, yum and zypper.' >&2
  return 127
}

installed() {
  if [ "$manager" = apt-get ]; then
    dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
  else
    rpm --query --quiet "$1"
  fi
}

# One transaction lets a package replace another one that it conflicts with.
with_zypper() {
  for item; do
    shift
    set -- "$@" "${item#+}"
  done
  with_zypper_options -- "$@"
}

with_zypper_options() {
  ZYPP_LOCK_TIMEOUT=300 zypper --non-interactive install --auto-agree-with-licenses --no-recommends "$@" || {
    status=$?
    # These statuses only advise patches or a reboot, or say that a repository was skipped. A missing package gives 104.
    case $status in 10[0-3] | 106) ;; *) return $status ;; esac
  }
}

with_apt() {
  update=false
  for item; do
    shift
    case $item in
    +*) update=true && set -- "$@" "${item#+}" ;;
    *) set -- "$@" "${item#-}-" ;;
    esac
  done
  ! $update || update_apt || return
  apt_install "$@"
}

# update_apt retries: the image's own timers may have locked the package lists, and the lock timeout does not cover those.
update_apt() { apt-get -q update || { sleep 5 && apt-get -q update; } || { sleep 20 && apt-get -q update; }; }

# --force-confold keeps a file that `files` wrote, if the package has a file at the same path.
apt_install() {
  DEBIAN_FRONTEND=noninteractive apt-get -q -y -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold install "$@"
}

# with_dnf VERB SIGN ITEM... runs `dnf VERB` on the items that start with SIGN.
with_dnf() {
  verb=$1 sign=$2
  shift 2
  for item; do
    shift
    case $item in "$sign"*) set -- "$@" "${item#?}" ;; esac
  done
  [ $# = 0 ] || "$manager" -y "$verb" "$@"
}
