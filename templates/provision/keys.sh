# shellcheck shell=sh
# shellcheck disable=SC2154 # job.sh sets state and job.
# set_keys USER authorises the keys in the file `wanted`, and removes the keys that Drover has authorised before.
# It leaves the keys in the file `kept`, and any key that someone has added by hand.
set_keys() {
  folder=$(getent passwd "$1" | cut -d: -f6)/.ssh
  # A seed of Drover's first release has no such list. Its keys are in the seed itself.
  if [ ! -e "$state/authorized_keys" ]; then
    cat /var/lib/cloud/instance/cloud-config.txt "$folder/authorized_keys.d/ignition" 2>/dev/null | blobs >"$job/seeded"
    mv "$job/seeded" "$state/authorized_keys"
  fi
  # Note the new keys first, so that they can be removed even if this step is interrupted.
  blobs <"$job/wanted" >>"$state/authorized_keys"
  # A key that is kept and also wanted is written again, with the options that it now has.
  { grep -vxFf "$job/kept" "$state/authorized_keys" || true; } >"$job/dropped"
  blobs <"$job/wanted" >>"$job/dropped"
  found=
  for file in "$folder/authorized_keys" "$folder/authorized_keys.d/ignition"; do
    [ -f "$file" ] || continue
    found=yes
    { grep -vFf "$job/dropped" "$file" || [ $? = 1 ]; } >"$job/new"
    cat "$job/wanted" >>"$job/new"
    install -m 600 -o "$1" -g "$(id -g "$1")" "$job/new" "$file.drover-new"
    mv -f "$file.drover-new" "$file"
  done
  [ -n "$found" ] || {
    echo "There is no $folder/authorized_keys. If sshd reads keys from another file, change that file with \`files\`." >&2
    return 1
  }
  ! command -v restorecon >/dev/null || restorecon -R "$folder"
  blobs <"$job/wanted" >"$job/authorized"
  mv "$job/authorized" "$state/authorized_keys"
}

# blobs prints the base64 part of each public key in its input.
blobs() { grep -oE 'AAAA[A-Za-z0-9+/=]{40,}' || true; }
