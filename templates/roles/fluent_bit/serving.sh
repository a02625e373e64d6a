# shellcheck shell=sh
# serving succeeds if Fluent Bit stays up: it exits at once on a configuration that it cannot use.
serving() {
  process=$(systemctl show --property MainPID fluent-bit) && [ "$process" != MainPID=0 ] &&
    sleep 3 && [ "$(systemctl show --property MainPID fluent-bit)" = "$process" ]
}
