# shellcheck shell=sh
# shellcheck disable=SC2317,SC2329 # The bundle calls put.
# A bundle is a script that says `put NAME CONTENT` for each of a service's files.

# unpack BUNDLE FOLDER GROUP writes the files, so that only root and the service's group can read them.
unpack() (
  into=$2 group=$3
  put() {
    rm -f "$into/$1.new" # The `install` of uutils cannot overwrite a file when it reads from a pipe.
    printf %s "$2" | install -m 640 -g "$group" /dev/stdin "$into/$1.new"
    mv -f "$into/$1.new" "$into/$1"
  }
  install -d -m 750 -g "$group" "$into"
  # shellcheck disable=SC1090 # It is on the guest.
  . "$1"
)

# unpacked BUNDLE FOLDER succeeds if each file has the content that the bundle gives it.
unpacked() (
  into=$2
  put() { [ "$(printf %s "$2" | sha256sum)" = "$(sha256sum <"$into/$1")" ] || exit 1; }
  # shellcheck disable=SC1090 # It is on the guest.
  . "$1"
)
