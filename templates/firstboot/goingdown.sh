# shellcheck shell=sh
# going_down prints the guest's shutdown, and fails if none has begun: "reboot", "poweroff", "halt", or "shutdown" if it cannot tell.
going_down() {
  # logind may delay a shutdown for a program that has asked for that. systemd has no job until then, so ask logind first.
  preparing=$(busctl --auto-start=no get-property org.freedesktop.login1 /org/freedesktop/login1 \
    org.freedesktop.login1.Manager PreparingForShutdown 2>/dev/null)
  case "$(systemctl list-jobs 2>/dev/null) $preparing" in
  *' reboot.target '* | *' kexec.target '*) echo reboot ;;
  *' poweroff.target '*) echo poweroff ;;
  *' halt.target '*) echo halt ;;
  *'b true') echo shutdown ;;
  *) return 1 ;;
  esac
}
