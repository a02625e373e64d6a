package templates

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/templates/role"
)

const envPath = "/etc/drover/env"

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	notInName    = regexp.MustCompile(`[^A-Z0-9]`)
)

// EnvFile returns the file with the machine's variables, for a shell to source.
func (m Machine) EnvFile() (role.File, error) {
	var out strings.Builder
	set := func(name string, values ...string) {
		out.WriteString(name + "=" + shell.Quote(strings.Join(values, " ")) + "\n")
	}
	for _, name := range slices.Sorted(maps.Keys(m.Profile.FirstBoot.Env)) {
		value := m.Texts[m.Profile.FirstBoot.Env[name]]
		if !variableName.MatchString(name) {
			return role.File{}, fault.Permanent("env: %q is not a valid variable name", name).Try("use only letters, digits and underscores")
		}
		if strings.Contains(value, "\x00") {
			return role.File{}, fault.Permanent("env.%s contains a NUL byte, which is not allowed in a variable", name).Try("pass binary data with `files`")
		}
		set(name, value)
	}
	set("DROVER_STACK", m.Record.Stack)
	set("DROVER_GROUP", m.Self.Group)
	set("DROVER_INDEX", strconv.Itoa(m.Self.Index))
	set("DROVER_HOSTNAME", m.Self.Hostname)
	if address := m.Self.NICs[0].Address; address.IsValid() {
		set("DROVER_ADDRESS", address.String())
	}
	source := m.ForRoles()
	for _, group := range m.Record.Groups {
		var hosts, addresses []string
		for _, peer := range source.Members(group) {
			hosts = append(hosts, peer.Hostname)
			if address := peer.NICs[0].Address; address.IsValid() {
				addresses = append(addresses, address.String())
			}
		}
		suffix := notInName.ReplaceAllString(strings.ToUpper(group), "_")
		set("DROVER_ADDRESSES_"+suffix, addresses...)
		set("DROVER_HOSTS_"+suffix, hosts...)
	}
	return role.File{Path: envPath, Mode: 0o600, Content: out.String()}, nil
}
