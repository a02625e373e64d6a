package nodeexporter_test

import (
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
	rt "github.com/drover-vm/drover/test/rendertest"
)

func TestNodeExporterStartsOnItsPort(t *testing.T) {
	t.Parallel()
	g := rt.NewGuest(t, "node_exporter", "systemctl", "useradd")
	g.Fake("date", "echo 0")
	g.Fake("curl", "echo node_exporter_build_info")
	g.Fake("firewall-cmd", "")
	console := g.Boot(rt.First(t, rt.LoadBox(t, `roles: {node_exporter: {install: false, port: 9101}}`)))
	check.Equal(t, "the outcome of\n"+console, g.Outcome(), "done")
	rt.WantLines(t, g.Read("/etc/systemd/system/node-exporter.service"), "ExecStart=/usr/bin/env node_exporter --web.listen-address=:9101")
	rt.WantLines(t, strings.Join(g.Calls(), "\n"), "systemctl reload-or-restart node-exporter",
		"curl --disable --fail --silent --max-time 15 --noproxy '*' http://127.0.0.1:9101/metrics")
}
