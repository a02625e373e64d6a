package templates

import (
	"cmp"

	"github.com/drover-vm/drover/internal/spec"
)

// program is what a role installs from its maker's releases, and runs under an account of its own.
type program struct {
	// role is also the name of its folder, whose install.sh has the function install_ROLE.
	role, unit, user string
	// mirror and version are the defaults.
	mirror, version string
	// runs are the commands that the service needs, its own first, and tools those that only installing it does.
	runs, tools []string
}

// install adds a program, its account and its unit to a first boot. The unit's template gets data.
func install[T any](m Machine, b *firstBoot, roles *phase, p program, release spec.Release, data T) error {
	unit, err := execute(p.unit+".service", data)
	if err != nil {
		return err
	}
	b.files = append(b.files, guestFile{unitFolder + p.unit + ".service", 0o644, unit})
	roles.use("release/prepare.sh")
	if release.Preinstalled {
		roles.step(p.role+": finding it in the image", append([]string{"require"}, p.runs...)...)
	} else {
		for _, tool := range append(p.tools, p.runs[1:]...) {
			b.needs = append(b.needs, tool+":"+tool+":"+tool)
		}
		roles.use("release/release.sh")
		roles.use(p.role + "/install.sh")
		roles.step(p.role+": installing", "install_"+p.role, cmp.Or(m.Texts[release.Mirror], p.mirror), cmp.Or(release.Version, p.version), release.SHA256)
	}
	roles.step(p.role+": preparing", "prepare_service", p.user)
	return nil
}
