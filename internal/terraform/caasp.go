package terraform

import (
	"net/netip"
)

const caaspDisk = 24 << 30

// caaspStack holds what the two CaaSP systems have in common.
type caaspStack struct {
	*converter
	stackFile
	lb, master, worker machineKeys
}

func caasp(c *converter) *stackFile {
	vars := c.vars
	s := newCaaspStack(c, 4096, vars.at("libvirt_keyfile").text(""))
	s.lb.Disk = sizeOf(vars.at("lb_disk_size").integer(caaspDisk))
	s.master.Disk = sizeOf(vars.at("master_disk_size").integer(caaspDisk))
	s.worker.Disk = sizeOf(vars.at("worker_disk_size").integer(caaspDisk))

	if name := vars.at("network_name"); name.text("") != "" {
		s.Network = networkKeys{Existing: name.text(""), Domain: s.domain()}
		vars.at("network_cidr").drop("network_name selects an existing network")
		vars.at("network_mode").drop("network_name selects an existing network")
		name.warn("is an existing network, so the machines use its MTU instead of the original's 1400")
	} else {
		s.ownNetwork()
	}

	// In this system, the balancer is registered and gets the same packages as the nodes.
	suse := &s.lb.Roles.SUSE
	suse.Code, suse.RMT = s.master.Roles.SUSE.Code, s.master.Roles.SUSE.RMT
	s.lb.Packages, s.lb.Reboot = s.master.Packages, true
	if code := vars.at("ha_registry_code"); suse.Code.Env != "" {
		suse.HACode = c.secret(code)
	} else {
		code.drop("it applies only to a registration by caasp_registry_code")
	}
	if !vars.at("create_lb").boolean(true) {
		s.lb.Count = new(int64)
	}
	return s.finish()
}

func caaspFixed(c *converter) *stackFile {
	vars := c.vars
	s := newCaaspStack(c, 2048, "")
	s.ownNetwork()
	disk, password := sizeOf(vars.at("disk_size").integer(caaspDisk)), c.secret(vars.at("password"))
	if !vars.at("password").given() {
		vars.at("password").warn("is unset, and its well-known default is not carried over: the machines get no password")
	}
	for _, keys := range []*machineKeys{&s.lb, &s.master, &s.worker} {
		keys.Disk, keys.Password = disk, password
		keys.SSHPassword = password != secret{} // the original logs in with it, to wait for cloud-init
	}
	if lbs := vars.at("lbs"); lbs.integer(1) != 1 {
		lbs.drop("the original ignores it and always creates one balancer; set groups.lb.count for another number")
	}
	vars.at("ha_registry_code").drop("the original does not use it")

	s.master.AddressOffset, s.lb.AddressOffset, s.worker.AddressOffset = 250, 256, 768
	if cidr, err := netip.ParsePrefix(s.Network.CIDR); err == nil {
		groups := named[*machineKeys]{{"masters", &s.master}, {"balancer", &s.lb}, {"workers", &s.worker}}
		for _, group := range groups {
			if offset := &group.value.AddressOffset; cidr.Addr().Is4() && *offset>>(32-cidr.Bits()) > 0 {
				vars.at("network_cidr").warn("has no host number %d, so Drover chooses addresses for the %s", *offset, group.name)
				*offset = 0
			}
		}
	}
	return s.finish()
}

func newCaaspStack(c *converter, memory int64, keyFile string) *caaspStack {
	vars, s := c.vars, &caaspStack{converter: c}
	s.Name = c.stackName(vars.at("stack_name"))
	s.Libvirt = libvirtKeys{URI: c.uri(vars.at("libvirt_uri"), keyFile), Pool: omitDefault(vars.at("pool").text(""), "default")}
	if uri := vars.at("libvirt_uri"); uri.given() {
		uri.required(localURI)
	}

	shared := machineKeys{
		Image: c.imageFrom(vars.at("image_uri"), "images/sles.qcow2"), User: vars.at("username").text("sles"),
		AuthorizedKeys: publicKeys(vars.at("authorized_keys").items()...),
		CloudInit:      []cloudConfig{{Locale: "en_US.UTF-8", Timezone: "Etc/UTC"}},
		Timeout:        "30m", // the original has no timeout for registering and installing a new kernel
	}
	if len(shared.AuthorizedKeys) == 0 {
		vars.at("authorized_keys").warn("has no key: Drover authorises your own, ~/.ssh/id_*.pub")
	}
	for _, host := range vars.at("ntp_servers").texts() {
		shared.Roles.Chrony.Servers = append(shared.Roles.Chrony.Servers, timeSource{Host: host})
	}
	node := shared
	node.Packages, node.Reboot = vars.at("packages").texts("kernel-default", "-kernel-default-base"), true
	node.Roles.SUSE = s.registration()
	node.Roles.SUSE.Repositories = s.repositories(vars.at("repositories"))

	sized := func(keys machineKeys, role string, cpus int64) machineKeys {
		keys.CPUs, keys.Memory = vars.at(role+"_vcpu").integer(cpus), size(vars.at(role+"_memory").integer(memory))
		return keys
	}
	s.lb, s.master, s.worker = sized(shared, "lb", 1), sized(node, "master", 2), sized(node, "worker", 2)
	s.master.Count, s.worker.Count = new(vars.at("masters").integer(1)), new(vars.at("workers").integer(2))

	s.lb.Roles.SUSE.Repositories = s.repositories(vars.at("lb_repositories"))
	listener := func(port int, path string) listenerKeys {
		return listenerKeys{Port: port, Backends: []string{"master"}, Check: checkKeys{HTTPS: path}}
	}
	s.lb.Roles.HAProxy = &haproxyKeys{
		Listeners: named[listenerKeys]{{"apiserver", listener(6443, "/healthz")}, {"dex", listener(32000, "/healthz")}, {"gangway", listener(32001, "/")}},
		Stats:     portKeys{Port: 9000},
	}
	return s
}

func (s *caaspStack) domain() string { return s.vars.at("dns_domain").text("caasp.local") }

func (s *caaspStack) ownNetwork() {
	s.Network = networkKeys{CIDR: s.vars.at("network_cidr").text("10.17.0.0/22"), Domain: s.domain(), MTU: 1400}
	if cidr, err := netip.ParsePrefix(s.Network.CIDR); err == nil {
		s.Network.CIDR = cidr.Masked().String() // Terraform's provider and cidrhost also ignore the host bits
	}
	switch mode := s.vars.at("network_mode"); mode.text("nat") {
	case "nat":
	case "route":
		s.Network.Mode = "route"
	case "none":
		s.Network.Mode = "isolated"
	default:
		mode.drop("Drover's own networks are nat, route or isolated, so use network.existing or network.bridge for any other mode")
	}
}

// registration returns the SUSE registration settings. If both an RMT server and a code are set, the server wins, because the
// original registers with it last.
func (s *caaspStack) registration() suseKeys {
	code, server := s.vars.at("caasp_registry_code"), s.vars.at("rmt_server_name")
	if server.text("") == "" {
		return suseKeys{Code: s.secret(code)}
	}
	code.drop("rmt_server_name is also set, and a machine can register in only one way")
	server.warn("must have a certificate that the image trusts, or else set roles.suse.rmt.sha256: the original accepts any certificate")
	return suseKeys{RMT: server.text("")}
}

func (s *caaspStack) repositories(in *input) named[secret] {
	var all named[secret]
	for _, name := range in.names() {
		if address := in.at(name).text(""); address == withoutSecrets(address) {
			all.add(name, secret{Text: address})
		} else {
			all.add(name, s.reference(in.at(name)))
		}
	}
	if len(all) > 0 {
		in.warn("will have their signatures checked, unlike in the original: give each a `key`, or `gpgcheck: false`")
	}
	return all
}

func (s *caaspStack) finish() *stackFile {
	if in := s.vars.at("lb_repositories"); !in.given() && s.lb.Count == nil {
		in.warn("is unset, and its default is not carried over: those repositories are internal to SUSE")
	}
	s.Groups = named[machineKeys]{{"lb", s.lb}, {"master", s.master}, {"worker", s.worker}}
	return &s.stackFile
}
