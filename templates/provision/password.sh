# shellcheck shell=sh
# set_password USER HASH passes the hash on stdin, because `ps` shows arguments to everyone.
set_password() { printf '%s:%s\n' "$1" "$2" | chpasswd -e; }
