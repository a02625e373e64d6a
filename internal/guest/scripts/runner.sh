# shellcheck shell=sh
# Arguments: JOB TOKEN SEEN
# Runs the script in the folder JOB, and keeps its state in JOB/state: "TOKEN BOOT_ID PID" while it runs, and then its exit status too.
# It does nothing unless that state is still SEEN, so a repeated or late request cannot run the script again.
job=$1 token=$2 seen=$3 jobs=${1%/*}
umask 022
cd / || exit

# Only one job runs at a time.
exec 9>"$jobs/lock"
flock -n 9 || exit 0
state=
[ ! -e "$job/state" ] || read -r state <"$job/state"
[ "$state" = "$seen" ] || exit 0
going_down_mark=/run/drover-going-down
[ ! -e $going_down_mark ] || ! going_down >/dev/null || exit 0

# A job's state reaches the disk before the job starts, and its result only after everything that it has written.
set_state() { echo "$1" >"$job/state.new" && sync "$job/state.new" && mv -f "$job/state.new" "$job/state" && sync "$job"; }
read -r boot </proc/sys/kernel/random/boot_id
: >"$job/log" && : >"$job/reported" && echo "${job##*/}" >"$jobs/current" && set_state "$token $boot $$" || exit

# From here on, the SSH session may end at any time. A signal still ends the script, and this shell then records that.
exec </dev/null >>"$job/log" 2>&1
trap : HUP TERM
env -i HOME=/root PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/snap/bin ${LANG:+"LANG=$LANG"} /bin/sh "$job/script" 9>&-
status=$?
# The script may have asked for a reboot. That must not end this shell's commands, and no other job may start before it.
trap '' HUP TERM
! going_down >/dev/null || : >$going_down_mark
sync
set_state "$token $boot $$ $status"
