package templates

import (
	"strconv"

	"github.com/drover-vm/drover/internal/spec"
)

var nodeExporterProgram = program{
	role: "node_exporter", unit: "node-exporter", user: "node-exporter",
	mirror: "https://github.com/prometheus/node_exporter/releases/download", version: "1.9.1",
	runs: []string{"node_exporter", "curl"}, tools: []string{"tar"},
}

// prepareNodeExporter adds its installation and start to a first boot.
func (m Machine) prepareNodeExporter(b *firstBoot, roles *phase, role *spec.NodeExporter) error {
	if err := install(m, b, roles, nodeExporterProgram, role.Release, role); err != nil {
		return err
	}
	roles.use("service/reload.sh")
	roles.use("node_exporter/start.sh")
	roles.step("node_exporter: starting", "start_node_exporter", strconv.Itoa(role.Port))
	return nil
}
