package templates

import (
	"fmt"
	"strings"

	"github.com/drover-vm/drover/internal/spec"
)

// registerSUSE adds the steps that give a SUSE guest its repositories.
func (m Machine) registerSUSE(p *phase, role *spec.SUSE) {
	p.use("suse/suse.sh")
	connect := func(name, code string, arguments ...string) {
		command := append([]string{"SUSEConnect"}, arguments...)
		if code != "" {
			command = append(append([]string{"hiding", code}, command...), "-r", code)
		}
		p.step("suse: "+name, command...)
	}
	product := func(name, version, code string) {
		connect("adding "+name, code, "-p", name+"/"+version+"/"+role.Arch)
	}

	code, haCode := m.Texts[role.RegistrationCode], m.Texts[role.HACode]
	if rmt := role.RMT; rmt != nil {
		server := "https://" + rmt.Server
		if rmt.SHA256 != "" || rmt.Insecure {
			p.step("suse: trusting rmt.crt", "trust_rmt", server+"/rmt.crt", strings.TrimPrefix(strings.ToLower(rmt.SHA256), "sha256:"))
		}
		connect("registration", "", "--url", server)
	} else if code != "" {
		connect("registration", code)
	}
	if (role.RMT != nil || code != "") && role.CaaSP != "none" {
		product("sle-module-containers", role.Release, "")
		product("caasp", role.CaaSP, code)
	}
	if role.RMT != nil || haCode != "" {
		product("sle-ha", role.Release, haCode)
	}

	for i, repository := range role.Repositories {
		name, url, check := fmt.Sprintf("repositories[%d]", i), m.Texts[repository.URL], "--gpgcheck"
		if !repository.GPGCheck {
			check = "--no-gpgcheck"
		}
		if key := m.Texts[repository.Key]; key != "" {
			p.step("suse: importing the key of "+name, "hiding", key, "rpm", "--import", "--", key)
		}
		p.step("suse: adding "+name, "hiding", url, "zypper", "--non-interactive", "--quiet", "addrepo", "--refresh", check, "--", url, repository.Name)
	}
	if len(role.Repositories) > 0 {
		p.step("suse: refreshing the repositories", "zypper", "--non-interactive", "refresh")
	}
}
