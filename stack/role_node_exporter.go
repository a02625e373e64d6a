package stack

// NodeExporter serves the machine's metrics to Prometheus.
type NodeExporter struct {
	Port    int `yaml:"port" range:"1 65535" default:"9100"`
	Release `yaml:",inline"`
}

func (*NodeExporter) check(c *checker, _ machineSet, n *node) { c.checkRelease(n) }

func (e *NodeExporter) traits(n *node) roleTraits {
	t := roleTraits{needsCloudInit: true, hasLog: true}
	if n.valid() {
		t.ports = []portClaim{{usualPort, e.Port, "node_exporter", n}}
	}
	return t
}
