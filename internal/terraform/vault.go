package terraform

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/drover-vm/drover/stack"
)

type serverKeys struct {
	Flavor      string `yaml:"flavor,omitempty"`
	Keypair     string `yaml:"keypair,omitempty"`
	Port        string `yaml:"port,omitempty"`
	ServerGroup string `yaml:"server_group,omitempty"`
	BootVolume  string `yaml:"boot_volume,omitempty"`
}

// installKeys holds a role's `install` key. The default is true, so Install is either nil or false.
type installKeys struct {
	Install *bool `yaml:"install,omitempty"`
}

type vaultKeys struct {
	Hostname string      `yaml:"hostname,omitempty"`
	Version  string      `yaml:"version,omitempty"`
	Install  installKeys `yaml:",inline"`
	TLS      tlsKeys     `yaml:"tls,omitempty"`
	Etcd     etcdKeys    `yaml:"etcd,omitempty"`
}

type tlsKeys struct {
	CA          pemText `yaml:"ca,omitempty"`
	Certificate pemText `yaml:"certificate,omitempty"`
	Key         secret  `yaml:"key,omitempty"`
	ClientAuth  bool    `yaml:"client_auth,omitempty"`
}

// pemText holds certificates as they were given.
type pemText string

// MarshalYAML quotes text that contains a tab. The YAML library would write it as a block scalar, and cannot read one back if it
// starts with a tab.
func (p pemText) MarshalYAML() (any, error) {
	if strings.Contains(string(p), "\t") {
		return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: string(p)}, nil
	}
	return string(p), nil
}

type etcdKeys struct {
	URLs     []string `yaml:"urls,omitempty"`
	Prefix   string   `yaml:"prefix,omitempty"`
	TLS      tlsKeys  `yaml:",inline"`
	User     string   `yaml:"user,omitempty"`
	Password secret   `yaml:"password,omitempty"`
}

type fluentBitKeys struct {
	Install installKeys   `yaml:",inline"`
	Forward forwardKeys   `yaml:"forward"`
	Units   named[string] `yaml:"units,omitempty"`
	Metrics *portKeys     `yaml:"metrics,omitempty"`
}

type forwardKeys struct {
	Host      string  `yaml:"host,omitempty"`
	Port      int64   `yaml:"port,omitempty"`
	Hostname  string  `yaml:"hostname,omitempty"`
	SharedKey secret  `yaml:"shared_key,omitempty"`
	CA        pemText `yaml:"ca,omitempty"`
}

type makeStepKeys struct {
	Threshold float64 `yaml:"threshold"`
	Limit     float64 `yaml:"limit"`
}

// vault returns a stack with one server, because the original is a module that creates one server.
func vault(c *converter) *stackFile {
	vars := c.vars
	name := claimName(vars.at("name"), vars.at("name").required("vault"), namespace{})
	keys := machineKeys{OpenStack: serverKeys{
		Flavor: vars.at("flavor_id").required(""), Keypair: vars.at("keypair_name").required(""),
		Port: idOf(vars.at("network_port")), ServerGroup: idOf(vars.at("server_group")),
	}}
	keys.OnChange = stack.Keep // the original has ignore_changes for its user-data
	source := vars.at("image_source")
	if keys.OpenStack.BootVolume = source.at("volume_id").text(""); keys.OpenStack.BootVolume == "" {
		keys.Image.Existing = source.at("image_id").required("")
	} else {
		source.at("image_id").drop("the server boots from volume_id")
	}

	var install installKeys
	role := &vaultKeys{Hostname: vars.at("hostname").required(""), TLS: listenerTLS(c, vars.at("tls")), Etcd: etcd(c, vars.at("etcd_backend"))}
	if vars.at("install_dependencies").boolean(true) {
		role.Version = vars.at("release_version").text("1.13.1")
	} else {
		install.Install = new(bool)
		vars.at("release_version").drop("install_dependencies is false, so nothing is downloaded")
	}
	role.Install = install
	keys.Roles = roleKeys{
		Vault: role, NodeExporter: &install, FluentBit: fluentBit(c, vars.at("fluentbit"), install), Chrony: chrony(vars.at("chrony"), install),
	}
	return &stackFile{
		Name: cmp.Or(c.name, name), OpenStack: &struct{}{},
		Groups: named[machineKeys]{{"vault", machineKeys{Machines: named[machineKeys]{{name, keys}}}}},
	}
}

// idOf returns the ID from a variable that holds a whole Terraform resource. The original uses no other field of it.
func idOf(resource *input) string {
	defer resource.ignore()
	return resource.at("id").required("")
}

func listenerTLS(c *converter, in *input) tlsKeys {
	in.at("server_key").required("")
	return tlsKeys{
		CA: pemText(in.at("ca_certificate").text("")), Certificate: pemText(in.at("server_certificate").required("")),
		Key: c.secret(in.at("server_key")), ClientAuth: in.at("client_auth").boolean(false),
	}
}

func etcd(c *converter, in *input) etcdKeys {
	client := in.at("client")
	keys := etcdKeys{
		URLs:   strings.Fields(strings.ReplaceAll(in.at("urls").required(""), ",", " ")),
		Prefix: in.at("key_prefix").text(""), TLS: tlsKeys{CA: pemText(in.at("ca_certificate").text(""))}, User: client.at("username").text(""),
	}
	for i, address := range keys.URLs {
		if keys.URLs[i] = withoutSecrets(address); keys.URLs[i] != address {
			in.at("urls").warn("is copied without the credentials in its URLs: give them as the role's etcd.user and etcd.password")
		}
	}
	if keys.User == "" {
		keys.TLS.Certificate, keys.TLS.Key = pemText(client.at("certificate").text("")), c.secret(client.at("key"))
		client.at("password").drop("it needs a username")
		return keys
	}
	keys.Password = c.secret(client.at("password"))
	for _, field := range []string{"certificate", "key"} {
		client.at(field).drop("the original ignores it when a username is set")
	}
	return keys
}

// enabled reads a role's `enabled` field. The other fields of a disabled role are ignored without a warning.
func enabled(in *input) bool {
	on := in.at("enabled").boolean(false)
	if !on {
		in.ignore()
	}
	return on
}

func fluentBit(c *converter, in *input, install installKeys) *fluentBitKeys {
	if !enabled(in) {
		return nil
	}
	forward := in.at("forward")
	keys := &fluentBitKeys{Install: install, Forward: forwardKeys{
		Host: forward.at("domain").required(""), Port: forward.at("port").integer(0), Hostname: forward.at("hostname").text(""),
		SharedKey: c.secret(forward.at("shared_key")), CA: pemText(forward.at("ca_cert").text("")),
	}}
	for _, unit := range []string{"etcd", "containerd", "kubelet", "node-exporter"} {
		if tag := in.at(strings.ReplaceAll(unit, "-", "_") + "_tag").text(""); tag != "" {
			keys.Units.add(unit, tag)
		}
	}
	if metrics := in.at("metrics"); enabled(metrics) {
		keys.Metrics = &portKeys{Port: metrics.at("port").integer(0)}
	}
	return keys
}

func chrony(in *input, install installKeys) chronyKeys {
	if !enabled(in) {
		return chronyKeys{}
	}
	sources := func(list *input) (all []timeSource) {
		for _, item := range list.items() {
			all = append(all, timeSource{Host: item.at("url").required(""), Options: item.at("options").texts()})
		}
		return all
	}
	step := in.at("makestep")
	return chronyKeys{
		Servers: sources(in.at("servers")), Pools: sources(in.at("pools")), Install: install,
		MakeStep: &makeStepKeys{Threshold: step.at("threshold").number(), Limit: step.at("limit").number()},
	}
}
