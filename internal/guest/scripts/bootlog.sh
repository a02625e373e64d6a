# shellcheck shell=sh
# FAILED prints the end of cloud-init's output. cloud-init goes on after a module fails, so unless
# the file FAILED blames a later step, the output is cut at that module, where its cause is.
if [ -s "$1" ]; then cat; else sed '/\[WARNING\]: Running module .* failed$/q'; fi </var/log/cloud-init-output.log | tail -n 200
