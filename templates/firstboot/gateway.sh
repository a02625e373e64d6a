# shellcheck shell=sh
# Before version 25.3, cloud-init makes ifupdown add the default route with `route`, which many images do not have.
command -v route >/dev/null || grep -rls '^ *post-up route add default gw ' /etc/network/interfaces* | while read -r file; do
  gateway=$(awk '/^ *post-up route add default gw / { print $6; exit }' "$file")
  sed -Ei 's/^( *(post-up|pre-down)) (route (add|del) default) gw /\1 ip \3 via /' "$file"
  ip route replace default via "$gateway"
done
