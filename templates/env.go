package templates

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/shell"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/role"
)

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	notInName    = regexp.MustCompile(`[^A-Z0-9]`)
)

// EnvFile returns the file with the machine's variables, for a shell to source.
func (m Machine) EnvFile() (role.File, error) {
	var out strings.Builder
	set := func(name, value string) { out.WriteString(assignment(name, value)) }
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
	if m.PeerVariables != nil {
		out.WriteString(*m.PeerVariables)
	} else {
		out.WriteString(PeerVariables(m.Record))
	}
	return role.File{Path: stack.EnvPath, Mode: 0o600, Content: out.String()}, nil
}

// PeerVariables returns the lines of the env file that list each group's addresses and hostnames. They are the same on every machine.
func PeerVariables(rec *record.Record) string {
	hosts, addresses := map[string][]string{}, map[string][]string{}
	for i := range rec.Machines {
		peer := &rec.Machines[i]
		hosts[peer.Group] = append(hosts[peer.Group], peer.Hostname)
		if address := peer.NICs[0].Address; address.IsValid() {
			addresses[peer.Group] = append(addresses[peer.Group], address.String())
		}
	}
	var out strings.Builder
	for _, group := range rec.Groups {
		suffix := notInName.ReplaceAllString(strings.ToUpper(group), "_")
		out.WriteString(assignment("DROVER_ADDRESSES_"+suffix, strings.Join(addresses[group], " ")))
		out.WriteString(assignment("DROVER_HOSTS_"+suffix, strings.Join(hosts[group], " ")))
	}
	return out.String()
}

func assignment(name, value string) string { return name + "=" + shell.Quote(value) + "\n" }
