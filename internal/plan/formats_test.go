package plan_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/drover-vm/drover/internal/compile"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/tree"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/formats"
)

// provisioningOfFile returns the fingerprints of each machine's keys, items, outputs and layer, by hostname.
// The seal key is random, since no fingerprint may depend on it.
func provisioningOfFile(t *testing.T, path string) map[string]map[string]string {
	key, secret := seal.NewKey(), record.Secret{2}
	source := check.Must(stack.Load(stack.Options{Files: []string{path}}))(t)
	for _, group := range source.Groups {
		for _, m := range group.Machines {
			setPEMTexts(m.Roles)
		}
	}
	compiled := compile.Stack(source, key)
	from := plan.Sources{
		Secret: secret, Texts: check.Must(compiled.Sealed.Open(key))(t), Digests: map[seal.Ref]string{},
		Outputs: map[string]string{"server.token": secret.OutputFingerprint("a value")},
	}
	all := map[string]map[string]string{}
	for _, m := range compiled.Machines {
		profile := compiled.ProfileOf(m)
		for _, ref := range profile.Streamed() {
			from.Digests[ref] = check.Must(tree.Scanner{}.Scan(t.Context(), from.Texts[ref]))(t).Digest
		}
		wanted := plan.Want(from, profile)
		own := map[string]string{"streams": wanted.Streams, "outputs": plan.OutputDefinitions(secret, from.Texts, m.Outputs)}
		for name, fingerprint := range wanted.Inputs {
			own["key "+name] = fingerprint
		}
		for _, item := range wanted.Items {
			own[fmt.Sprintf("item %s[%d]", item.Key, item.Index)] = item.Fingerprint
		}
		if profile.Bake != nil {
			own["layer"] = plan.StepsDigest(profile.Bake.Steps, from.Texts, from.Digests)
		}
		all[m.Hostname] = own
	}
	return all
}

// With other fingerprints, an upgrade would run every command again, and bake every layer again.
func TestAnUpgradeChangesNoFingerprintOfAnItemOrALayer(t *testing.T) {
	dir := formats.Copy(t, "v2/fingerprints")
	check.NoError(t, os.Symlink("install.sh", filepath.Join(dir, "app/link")))
	for name, mode := range map[string]fs.FileMode{"app": 0o755, "app/install.sh": 0o750, "agent.deb": 0o644} {
		check.NoError(t, os.Chmod(filepath.Join(dir, name), mode))
	}
	formats.Unchanged(t, "v2/fingerprints/stack.json", provisioningOfFile(t, filepath.Join(dir, "stack.yaml")))
	formats.Unchanged(t, "v2/fingerprints/libvirt.json", provisioningOfFile(t, "testdata/fingerprints/libvirt.yaml"))
}
