# shellcheck shell=sh
# serving succeeds if dnsmasq answers with the text that only this configuration has.
# Few images have a DNS client, so bash sends the query for the TXT record of ready.drover.
serving() {
  mark=$(sed -n 's/^txt-record=ready.drover,//p' "${config:?}")
  timeout 5 bash -c 'exec 3<>/dev/udp/127.0.0.1/53
    printf "dr\1\0\0\1\0\0\0\0\0\0\5ready\6drover\0\0\20\0\1" >&3
    exec dd bs=512 count=1 <&3' 2>/dev/null | grep -aq "${mark:?}"
}
