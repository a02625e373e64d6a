# shellcheck shell=sh
# filter.sh CONFIG sets the firewall rules that the line "#filter ADDRESS SUBNET..." of dnsmasq's configuration asks for: DNS queries
# to ADDRESS pass only from those subnets, and from the subnets that this machine is on. With no such line, it removes the rules.
set -e
PATH=$PATH:/usr/sbin:/sbin
filter=$(sed -n 's/^#filter //p' "$1")
if [ -z "$filter" ]; then
  nft delete table ip drover_dnsmasq 2>/dev/null || true
  exit 0
fi
address=${filter%% *}
subnets="${filter#* } $(ip -o -4 address show | awk '{ print $4 }')"

# nft applies all of this at once. Adding the table first lets the deletion succeed on the first run.
nft -f /dev/stdin <<END
add table ip drover_dnsmasq
delete table ip drover_dnsmasq
table ip drover_dnsmasq {
  chain queries {
    $(for subnet in $subnets; do echo "ip saddr $subnet accept"; done)
    drop
  }
  chain input {
    type filter hook input priority 0; policy accept;
    ip daddr $address udp dport 53 jump queries
    ip daddr $address tcp dport 53 jump queries
  }
}
END
