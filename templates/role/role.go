// Package role is the API that roles are written against. Each role is a package under templates/roles.
//
// A role has a type that implements Config, and passes Define a function that compiles the stack file's type to it.
// If `up` can change the role on a running machine, the type also implements Pushed.
//
// Three helpers cover the common kinds of role: Daemon for a distribution's package or a container, Program for a download,
// and Bundle for a configuration of several files. The user's text must reach the guest through package render or shell.Join.
package role

import (
	"fmt"
	"net/netip"
	"reflect"
	"strings"

	"github.com/drover-vm/drover/stack"
)

// Config is a role's stored configuration, as a pointer to a struct. Its JSON is part of a run's request, so it holds secrets only as seal.Ref.
// Each field has a `cost` tag, which package field explains: "first-boot" if Setup applies it, or "live" if Service applies it.
type Config interface {
	// Setup returns what installs the role. It must be safe to run again, since `up` does that when the role changes.
	Setup(m Machine) (Setup, error)
	Traits() Traits
}

// Pushed is a Config that `up` keeps up to date on a running machine.
type Pushed interface {
	Config
	Service(m Machine) (Service, error)
}

// DHCPServer is a Config of a role that gives other machines their addresses.
type DHCPServer interface {
	// DHCPGroups lists the groups that get their addresses and their name server from this machine.
	DHCPGroups() []string
}

// Traits is what the planner and the other roles need to know of a role. Most roles set only Unit.
type Traits struct {
	// Unit is the systemd service that the role runs, if its log should be forwarded.
	Unit Unit
	// Served lists the groups whose addresses Service needs. A push waits for those addresses, and is repeated when they change.
	Served []string
	// NamesAllMachines is true if Service names every machine of the stack whose address is known.
	NamesAllMachines bool
	// Balancer is true if the role sends requests to the Served groups. A roll takes each machine out of it in turn.
	Balancer bool
	// NameServer is true if the role answers DNS queries. The machine itself then uses Machine.Upstream(Forward).
	NameServer bool
	Forward    []netip.Addr
	// RestartedByUser is true if a restart needs the user's help. Provisioning then does not restart the service for a new version.
	RestartedByUser bool
	// UpgradeWarning says what the first push changes on a machine that was recorded in format 1. It may be empty.
	UpgradeWarning string
}

// Unit names a systemd service, without ".service". Alias is its name on other distributions, if it has one.
type Unit struct{ Name, Alias string }

// Options keep what earlier releases did for some roles. A new role sets none.
type Options struct {
	// AlwaysInSeed puts the role's setup in a seed even if the machine was recorded without the role.
	AlwaysInSeed bool
	// AlwaysInPushed puts the role in the fingerprint of every pushed configuration: before the peers, and as null if it is off.
	AlwaysInPushed bool
}

// Definition is a role's entry in the table of roles.
type Definition struct {
	Options
	// Name is the role's key in the stack file, such as node_exporter. StoredKey is its key in a spec, such as nodeExporter.
	Name, StoredKey string
	// Field is the role's field in stack.Roles.
	Field reflect.StructField
	// IsDHCPServer is true if the configuration implements DHCPServer.
	IsDHCPServer bool
	// New returns an empty configuration.
	New func() Config
	// Compile returns the stored configuration, or nil if the role is off.
	Compile func(c *Compiler, all stack.Roles) Config
}

// Define returns the definition of the role whose field in stack.Roles has the type *In. It panics if there is no such field.
func Define[In, Out any, P interface {
	*Out
	Config
}](compile func(*Compiler, *In) P, options Options) *Definition {
	for f := range reflect.TypeFor[stack.Roles]().Fields() {
		if f.Type != reflect.TypeFor[*In]() {
			continue
		}
		name := f.Tag.Get("yaml")
		return &Definition{
			Options: options, Name: name, StoredKey: camelCase(name), Field: f,
			IsDHCPServer: reflect.TypeFor[P]().Implements(reflect.TypeFor[DHCPServer]()),
			New:          func() Config { return P(new(Out)) },
			Compile: func(c *Compiler, all stack.Roles) Config {
				if in := reflect.ValueOf(all).FieldByIndex(f.Index).Interface().(*In); in != nil {
					return compile(c, in)
				}
				return nil
			},
		}
	}
	panic(fmt.Sprintf("stack.Roles has no field of type %T", new(In)))
}

func camelCase(name string) string {
	words := strings.Split(name, "_")
	for i := 1; i < len(words); i++ {
		words[i] = strings.ToUpper(words[i][:1]) + words[i][1:]
	}
	return strings.Join(words, "")
}
