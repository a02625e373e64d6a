package templates

import (
	"cmp"
	_ "embed"
	"strings"

	"github.com/drover-vm/drover/internal/spec"
)

// hashiCorpKey is C874 011F 0AB4 0511 0D02 1055 3436 5D94 72D7 468F, from HashiCorp's Go module hc-install 0.10.0.
//
//go:embed release/hashicorp.asc
var hashiCorpKey string

// makerKeys are the public keys that sign the lists of sums on the makers' own sites, by role.
var makerKeys = map[string]string{"vault": hashiCorpKey}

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
		mirror := cmp.Or(m.Texts[release.Mirror], p.mirror)
		command := []string{"install_" + p.role, mirror, cmp.Or(release.Version, p.version), release.SHA256}
		// Another mirror may hold the user's own builds, which the maker has not signed.
		if key := makerKeys[p.role]; key != "" && strings.TrimRight(mirror, "/") == p.mirror && release.SHA256 == "" {
			path := "/etc/drover/" + p.role + "-release.asc"
			b.files = append(b.files, guestFile{path, 0o644, key})
			b.needs = append(b.needs, "gpgv:gpgv:gnupg2")
			command = append([]string{"signed_by", path}, command...)
		}
		roles.step(p.role+": installing", command...)
	}
	roles.step(p.role+": preparing", "prepare_service", p.user)
	return nil
}
