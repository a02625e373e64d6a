# shellcheck shell=bash
# Settings and functions that the lab's scripts share. They source this file.

LAB_SCRIPTS=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
export LAB_SCRIPTS LAB_CACHE=${LAB_CACHE:-/var/cache/drover-lab}
export PATH=$PATH:/usr/sbin:/sbin

# This address is in the range reserved for benchmarks, so no guest network overlaps it.
export LAB_ADDRESS=198.18.0.1

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# as_root SCRIPT ARG... runs the script again under sudo, in place of this process, unless the user is root.
# sudo changes PATH and HOME, so this first exports the user's own Go folders.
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
  # Pass only the names, because every user can read a command line.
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

# alive PID succeeds if any thread of the process is running. It fails for a zombie.
alive() {
  grep -qs '^State:\s*[^Z[:space:]]' "/proc/$1"/task/*/status
}

# child PID prints the id of a process's only child.
child() {
  pgrep --parent "$1" --oldest
}
