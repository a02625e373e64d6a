# shellcheck shell=bash
# What the lab's scripts share. They source this file.

LAB_SCRIPTS=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
export LAB_SCRIPTS LAB_CACHE=${LAB_CACHE:-/var/cache/drover-lab}
export PATH=$PATH:/usr/sbin:/sbin

# From the range set aside for benchmarks, so it collides with no guest network.
export LAB_ADDRESS=198.18.0.1

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# as_root SCRIPT ARG... replaces this process with the same script under sudo, unless it is root.
# sudo would drop PATH and HOME, so Go's folders are settled first, while they are the user's.
as_root() {
  local name kept=()
  if command -v go >/dev/null; then
    for name in GOCACHE GOMODCACHE GOPATH GOENV; do
      export "$name=${!name:-$(GOTOOLCHAIN=local go env "$name")}"
    done
  fi
  ((EUID != 0)) || return 0

  for name in $(compgen -e); do
    case $name in
    DROVER_* | LAB_* | GO* | CGO_* | RAPID_* | NO_COLOR | CI | *_proxy | *_PROXY) kept+=("$name") ;;
    esac
  done
  # Names only: values on a command line would be open to every user.
  exec sudo --preserve-env="$(IFS=, && echo "${kept[*]}")" env "PATH=$PATH" "$@"
}

# await WHAT PID CMD... returns once CMD succeeds. It gives up when process PID ends, or after two minutes.
await() {
  local what=$1 pid=$2 deadline=$((SECONDS + 120))
  shift 2
  until "$@" &>/dev/null; do
    if ! alive "$pid" || ((SECONDS > deadline)); then
      echo "${0##*/}: $what did not start" >&2
      return 1
    fi
    sleep 0.05
  done
}

# alive PID is false for a zombie too, as long as none of its threads still runs.
alive() {
  grep -qs '^State:\s*[^Z[:space:]]' "/proc/$1"/task/*/status
}

# child PID prints the id of a process's only child.
child() {
  pgrep --parent "$1" --oldest
}
