# shellcheck shell=bash
# Shared by migrate and serve: writes the services' settings, and defines the functions that start them.

export PYTHONPYCACHEPREFIX=/cache/bytecode PYTHONPATH=/lab/python PYTHONWARNINGS=ignore

echo '127.0.0.1 localhost cloud' >/etc/hosts
: >/etc/resolv.conf

# settings SERVICE PART... prints the settings that all services share, then those of each part.
settings() {
  (cd /lab/etc && cat common.conf "${@:2}" | sed -e '/@ACCOUNT@/{r account' -e 'd}') | sed "s/@SERVICE@/$1/; s/@ADDRESS@/$LAB_ADDRESS/"
}

for service in keystone glance placement neutron nova cinder; do
  mkdir -p "/etc/$service" "/state/$service"
  settings "$service" "$service.conf" >"/etc/$service/${service/glance/glance-api}.conf"
done
sed "s/@ADDRESS@/$LAB_ADDRESS/" /lab/etc/catalog >/etc/keystone/catalog

declare -A started

# start NAME CMD... runs a service in the background.
start() {
  "${@:2}" </dev/null &>"/logs/$1.log" &
  started[$1]=$!
}

# await CMD... returns once CMD succeeds. It exits the script if a service has died, or after ten minutes.
await() {
  local name deadline=$((SECONDS + 600))
  until "$@" &>/dev/null; do
    for name in "${!started[@]}"; do
      kill -0 "${started[$name]}" 2>/dev/null || { echo "$name died: $(tail -n 20 "/logs/$name.log")" >&2 && exit 1; }
    done
    ((SECONDS < deadline)) || { echo "gave up waiting for: $*" >&2 && exit 1; }
    sleep 1
  done
}

database=(--no-defaults --user=root --datadir=/state/mysql --innodb-log-file-size=16M)

start_database() {
  start mariadb mariadbd "${database[@]}" --socket=/run/mariadb.sock --skip-networking --skip-grant-tables \
    --character-set-server=utf8 --max-connections=400
  await sql 'select 1'
}

sql() { mariadb --socket=/run/mariadb.sock --batch --skip-column-names --execute="$1"; }
