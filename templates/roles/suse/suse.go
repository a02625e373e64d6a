// Package suse is the role that registers a SUSE guest and sets up its repositories.
package suse

import (
	"embed"
	"fmt"
	"strings"

	"github.com/drover-vm/drover/templates/render"
	"github.com/drover-vm/drover/templates/role"
)

// Role is the entry for the table of roles.
var Role = role.Define(compile, role.Options{AlwaysInSeed: true})

//go:embed *.sh
var embedded embed.FS

var files = render.Files{FS: embedded}

// Traits implements role.Config.
func (*Config) Traits() role.Traits { return role.Traits{} }

// Setup gives the guest its repositories, before any package is installed.
func (c *Config) Setup(m role.Machine) (role.Setup, error) {
	var steps role.Steps
	steps.Use(files.Script("suse.sh"))
	connect := func(name, code string, arguments ...string) {
		command := append([]string{"SUSEConnect"}, arguments...)
		if code != "" {
			command = append(append([]string{"hiding", code}, command...), "-r", code)
		}
		steps.Add("suse: "+name, command...)
	}
	product := func(name, version, code string) {
		connect("adding "+name, code, "-p", name+"/"+version+"/"+c.Arch)
	}

	code, haCode := m.Texts[c.RegistrationCode], m.Texts[c.HACode]
	if rmt := c.RMT; rmt != nil {
		server := "https://" + rmt.Server
		if rmt.SHA256 != "" || rmt.Insecure {
			steps.Add("suse: trusting rmt.crt", "trust_rmt", server+"/rmt.crt", strings.TrimPrefix(strings.ToLower(rmt.SHA256), "sha256:"))
		}
		connect("registration", "", "--url", server)
	} else if code != "" {
		connect("registration", code)
	}
	if (c.RMT != nil || code != "") && c.CaaSP != "none" {
		product("sle-module-containers", c.Release, "")
		product("caasp", c.CaaSP, code)
	}
	if c.RMT != nil || haCode != "" {
		product("sle-ha", c.Release, haCode)
	}

	for i, repository := range c.Repositories {
		name, url, check := fmt.Sprintf("repositories[%d]", i), m.Texts[repository.URL], "--gpgcheck"
		if !repository.GPGCheck {
			check = "--no-gpgcheck"
		}
		if key := m.Texts[repository.Key]; key != "" {
			steps.Add("suse: importing the key of "+name, "hiding", key, "rpm", "--import", "--", key)
		}
		steps.Add("suse: adding "+name, "hiding", url, "add_repository", check, url, repository.Name)
	}
	if len(c.Repositories) > 0 {
		steps.Add("suse: refreshing the repositories", "zypper", "--non-interactive", "refresh")
	}
	return role.Setup{BeforePackages: steps}, nil
}
