package terraform

import (
	"cmp"
	"net/netip"
	"path"
	"slices"
	"strings"
)

// okdGroups are the standard roles. A host's Ignition file, such as master.ign, decides its role.
var okdGroups = []string{"bootstrap", "master", "worker"}

// okdStack holds the state of a conversion of the okd system.
type okdStack struct {
	*converter
	stackFile
	coreOS    imageKey
	hostnames namespace
	// networks has the `network` field of each host.
	networks []*input
	// vncAddresses are the addresses that VNC listens on, other than 127.0.0.1.
	vncAddresses []string
}

func okd(c *converter) *stackFile {
	vars, o := c.vars, &okdStack{converter: c, hostnames: namespace{}}
	o.Network.Domain = vars.at("domainname").text("")
	cluster, _, _ := strings.Cut(cmp.Or(o.Network.Domain, "okd"), ".")
	o.Name = cmp.Or(c.name, label(cluster, maxLabel))
	vars.at("libvirt_uri").required(localURI)
	o.Libvirt.URI = c.uri(vars.at("libvirt_uri"), "")
	o.coreOS = c.imageFrom(vars.at("coreos_image"), "images/fedora-coreos.qcow2")

	nodes := o.nodes(vars.at("okd_hosts"))
	var names []string
	for _, group := range nodes {
		names = append(names, group.name)
	}
	var utility machineKeys
	hosts := vars.at("utility_hosts")
	for _, name := range hosts.names() {
		utility.Machines.add(claimName(hosts.at(name), name, o.hostnames), o.utility(hosts.at(name), names))
	}
	if len(utility.Machines) > 0 {
		o.Groups.add("utility", utility)
	}
	for _, group := range nodes {
		// Only dnsmasq sets the network's CIDR here. With dnsmasq the nodes already wait for the utility hosts, and need no `after`.
		if len(utility.Machines) > 0 && o.Network.CIDR == "" && group.value.Count == nil {
			group.value.After = []string{"utility"}
		}
		o.Groups.add(group.name, group.value)
	}

	if in, count := mostCommon(o.networks, func(in *input) string { return in.text("") }); count > 0 {
		o.Network.Existing = in.text("")
	}
	for _, in := range o.networks {
		if in.text("") != o.Network.Existing {
			in.drop("a stack has one primary network, and most hosts are on " + o.Network.Existing)
		}
	}
	for _, address := range o.vncAddresses {
		c.warn("vnc_address %s opens the machines' screens with no password: remove `vnc` to make them reachable only through libvirt", address)
	}
	return &o.stackFile
}

// nodes sorts the hosts into groups by their Ignition files.
func (o *okdStack) nodes(hosts *input) named[machineKeys] {
	var groups named[machineKeys]
	taken, groupIndexes := groupNames(), map[string]int{}
	taken["utility"] = true
	groupIndex := func(file string) int {
		if _, known := groupIndexes[file]; !known {
			groupIndexes[file] = len(groups)
			groups.add(taken.claim(strings.TrimSuffix(file, ".ign"), maxLabel), machineKeys{})
		}
		return groupIndexes[file]
	}
	for _, name := range okdGroups {
		groupIndex(name + ".ign")
	}
	if len(hosts.names()) == 0 {
		hosts.warnMissing("")
	}
	for _, name := range hosts.names() {
		in := hosts.at(name)
		keys, file := o.host(in, 2, 8<<10, 100<<30), in.at("ignition").required("worker.ign")
		keys.Ignition, keys.Address = o.path(file), in.at("ip_address").required("")
		disks := in.at("extra_disks")
		for _, disk := range disks.names() {
			keys.Disks.add(disk, diskKeys{Size: sizeOf(disks.at(disk).integer(0))})
		}
		i := groupIndex(path.Base(file))
		if i >= len(okdGroups) {
			in.at("ignition").warn("names no known role, so the host goes in a separate group, %s, which gets no traffic from HAProxy", groups[i].name)
		}
		groups[i].value.Machines.add(claimName(in, name, o.hostnames), keys)
	}
	for i := range groups {
		if len(groups[i].value.Machines) == 0 {
			// Give the empty group an image too. The image can move to `defaults` only if every group has one.
			groups[i].value = machineKeys{Count: new(int64), Image: o.coreOS}
		}
	}
	return groups
}

// host reads the fields that nodes and utility hosts both have. cpus, memory and disk are the original's minimums, which are used
// for missing fields.
func (o *okdStack) host(in *input, cpus, memory, disk int64) machineKeys {
	keys := machineKeys{
		Image: o.coreOS, MAC: strings.ToLower(in.at("mac").required("")), CPUs: in.at("vcpus").requiredInteger(cpus),
		Memory: size(in.at("memory").requiredInteger(memory)), Disk: sizeOf(in.at("disk_size").requiredInteger(disk)),
		VNC: omitDefault(in.at("vnc_address").required("127.0.0.1"), "127.0.0.1"),
	}
	if network := in.at("network"); network.required("") != "" {
		o.networks = append(o.networks, network)
	}
	if keys.VNC != "" && !slices.Contains(o.vncAddresses, keys.VNC) {
		o.vncAddresses = append(o.vncAddresses, keys.VNC)
	}
	return keys
}

func (o *okdStack) utility(in *input, nodes []string) machineKeys {
	keys := o.host(in, 1, 4<<10, 20<<30)
	in.at("ssh_key").required("")
	keys.Guest, keys.User, keys.AuthorizedKeys = "ignition", "admin", publicKeys(in.at("ssh_key"))
	api := func(port int) listenerKeys {
		return listenerKeys{Port: port, Backends: []string{"bootstrap", "master"}, Balance: "source"}
	}
	ingress := func(port int) listenerKeys {
		return listenerKeys{Port: port, Backends: []string{"worker"}, Fallback: []string{"master"}, Balance: "source"}
	}
	keys.Roles.HAProxy = &haproxyKeys{Listeners: named[listenerKeys]{
		{"openshift-api-server", api(6443)}, {"machine-config-server", api(22623)}, {"ingress-http", ingress(80)}, {"ingress-https", ingress(443)},
	}}
	containers := named[*containerKeys]{{"haproxy_image", &keys.Roles.HAProxy.Container}}

	if in.at("dnsmasq").boolean(false) {
		keys.Address, keys.Addressing = in.at("ip_address").required(""), "static"
		keys.Roles.Dnsmasq = &dnsmasqKeys{DHCP: nodes, Records: named[string]{{"api", "utility"}, {"api-int", "utility"}, {"*.apps", "utility"}}}
		containers.add("dnsmasq_image", &keys.Roles.Dnsmasq.Container)
		o.subnet(in, keys.Address, keys.Roles.Dnsmasq)
	} else {
		for _, field := range []string{"ip_address", "network_ip", "gateway_ip", "forward_dns", "dnsmasq_image"} {
			in.at(field).drop("it applies only with dnsmasq")
		}
	}
	o.containers(in, containers)
	return keys
}

// subnet describes the /24 that a utility host serves.
func (o *okdStack) subnet(in *input, address string, role *dnsmasqKeys) {
	forward, first := []string{in.at("forward_dns").text("8.8.8.8")}, in.at("network_ip")
	cidr := cmp.Or(first.required(""), address) + "/24"
	if prefix, err := netip.ParsePrefix(cidr); err == nil {
		cidr = prefix.Masked().String()
	}
	gateway := in.at("gateway_ip").required("")
	if o.Network.CIDR == "" {
		o.vars.at("domainname").required(o.Name + ".internal")
		o.Network.CIDR, o.Network.Gateway, o.Network.DNS = cidr, gateway, forward
	}
	if cidr != o.Network.CIDR || gateway != o.Network.Gateway {
		first.drop("an earlier utility host gives the network another subnet or gateway")
	}
	if !slices.Equal(forward, o.Network.DNS) {
		role.Forward = forward
	}
}

// containers sets each service's container image. It adds the registry login if the image comes from that registry.
func (o *okdStack) containers(in *input, containers named[*containerKeys]) {
	auth, server := in.at("auth").boolean(false), in.at("registry_name")
	var login registryKeys
	for _, c := range containers {
		if c.value.Image = in.at(c.name).text(""); c.value.Image == "" {
			continue
		}
		in.at(c.name).warn("will be pulled with TLS verified, unlike in the original: the role's registry.insecure turns that off")
		if auth && strings.HasPrefix(c.value.Image, strings.TrimSuffix(server.text(""), "/")+"/") {
			if login.Password.Env == "" {
				login = registryKeys{User: in.at("registry_user").required(""), Password: o.reference(in.at("registry_pwd"))}
			}
			c.value.Registry = login
		}
	}
	if login.Password.Env == "" {
		for _, field := range []string{"registry_name", "registry_user", "registry_pwd"} {
			in.at(field).drop("it needs auth, and an image from that registry")
		}
	}
}
