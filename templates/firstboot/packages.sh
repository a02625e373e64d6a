# shellcheck shell=sh
has() { command -v "$1" >/dev/null; }

# packages ITEM... changes packages. An item is +NAME to install, -NAME to remove, or
# PROGRAM:DEB:RPM to install what a role needs unless its program is there.
packages() {
  for manager in zypper apt-get dnf yum ''; do
    ! has "$manager" || break
  done
  # What is already so is left out: removing a package that no repository has would be an error.
  for item; do
    shift
    case $item in
    +*) set -- "$@" "$item" ;;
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
  *)
    echo 'This guest has none of apt-get, dnf, yum and zypper.' >&2
    return 127
    ;;
  esac
}

installed() {
  if [ "$manager" = apt-get ]; then
    dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
  else
    rpm --query --quiet "$1"
  fi
}

# One transaction lets a package take the place of another that it conflicts with.
with_zypper() {
  for item; do
    shift
    set -- "$@" "${item#+}"
  done
  ZYPP_LOCK_TIMEOUT=300 zypper --non-interactive install --auto-agree-with-licenses --no-recommends -- "$@" || {
    status=$?
    # These only advise patches or a reboot, or say that a repository was skipped. A missing package gives 104.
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
  # The lock's timeout does not cover the lists, which the image's own timers may be updating.
  ! $update || apt-get -q update || { sleep 5 && apt-get -q update; } || { sleep 20 && apt-get -q update; } || return
  # A file that `files` wrote stays when its package arrives.
  DEBIAN_FRONTEND=noninteractive apt-get -q -y -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold install "$@"
}

# with_dnf VERB SIGN ITEM... applies a verb to the items that have a sign.
with_dnf() {
  verb=$1 sign=$2
  shift 2
  for item; do
    shift
    case $item in "$sign"*) set -- "$@" "${item#?}" ;; esac
  done
  [ $# = 0 ] || "$manager" -y "$verb" "$@"
}
