# shellcheck shell=sh
# Arguments: FAILED
# Prints the end of cloud-init's output. cloud-init continues after a module fails, so the output stops at the first failed module,
# where the cause is. If the file FAILED names a failed step, the output is not cut there.
if [ -s "$1" ]; then cat; else sed '/\[WARNING\]: Running module .* failed$/q'; fi </var/log/cloud-init-output.log | tail -n 200
