# shellcheck shell=sh
# serving succeeds if HAProxy answers at the URL that only this configuration has.
serving() {
  url=$(awk '$1 == "frontend" && $2 == "drover:ready" { getline; at = $2; getline; print "http://" at $2; exit }' "${config:?}")
  curl --disable --fail --silent --max-time 5 --noproxy '*' --output /dev/null "$url"
}
