package plan_test

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"testing"

	"github.com/drover-vm/drover/internal/compile"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
)

// storedFingerprints are the values that Drover stores for a stack. Inputs and Pushed are by hostname.
type storedFingerprints struct {
	Digest string
	Inputs map[string]map[string]string
	Pushed map[string]string
}

// setPEMTexts gives each PEM key that is set a text of its own. The stack files name PEM files that do not exist.
func setPEMTexts(r stack.Roles) {
	var keys []*stack.Secret
	if v := r.Vault; v != nil {
		keys = append(keys, &v.TLS.Certificate, &v.TLS.Key, &v.TLS.CA, &v.Etcd.Certificate, &v.Etcd.Key, &v.Etcd.CA)
	}
	if r.FluentBit != nil {
		keys = append(keys, &r.FluentBit.Forward.CA)
	}
	for i, key := range keys {
		if key.Reveal() != "" {
			*key = stack.NewSecret(fmt.Sprintf(" pem\r\n%d\r\n", i))
		}
	}
}

func fingerprintsOfFile(t *testing.T, path string) storedFingerprints {
	key, secret := seal.Key{1}, record.Secret{2}
	source := check.Must(stack.Load(stack.Options{Files: []string{path}}))(t)
	for _, group := range source.Groups {
		for _, m := range group.Machines {
			setPEMTexts(m.Roles)
		}
	}
	compiled := compile.Stack(source, key)
	compiled.Version = 2 // The digest covers the version, which a later release may raise.
	for i := range compiled.Profiles {
		if profile := &compiled.Profiles[i]; profile.OnChange == stack.Provision {
			profile.OnChange = stack.Keep // The digest covers it too, and the default was keep.
		}
	}
	texts := check.Must(compiled.Sealed.Open(key))(t)
	rec := &record.Record{}
	for i, m := range compiled.Machines {
		nic := record.NIC{MAC: fmt.Sprintf("02:00:00:00:00:%02x", i), Address: netip.AddrFrom4([4]byte{10, 9, 0, byte(i)})}
		rec.Machines = append(rec.Machines, record.Machine{ID: m.ID(), Hostname: m.Hostname, NICs: []record.NIC{nic}})
	}
	out := storedFingerprints{Digest: compiled.Digest(), Inputs: map[string]map[string]string{}, Pushed: map[string]string{}}
	for _, m := range compiled.Machines {
		out.Inputs[m.Hostname] = plan.Inputs(secret, texts, compiled.ProfileOf(m))
		out.Pushed[m.Hostname] = plan.Pushed(secret, texts, rec, compiled.ProfileOf(m).Roles)
	}
	return out
}

// Existing machines have these fingerprints in their records, so the expected values must never change.
// The stack files set no key that came later. So this test also checks that each new key, at its default, changes nothing.
func TestAnUpgradeChangesNoFingerprint(t *testing.T) {
	for _, name := range []string{"defaults", "libvirt", "openstack"} {
		path := "testdata/fingerprints/" + name
		var want storedFingerprints
		check.NoError(t, json.Unmarshal(check.Must(os.ReadFile(path+".json"))(t), &want))
		check.Equal(t, name+".yaml", fingerprintsOfFile(t, path+".yaml"), want)
	}
	if t.Failed() {
		t.Log("An upgrade would make existing machines stale, or push to them. Do not change the expected values.\n" +
			"A new field must be omitted from the JSON while its key has the default: tag it omitzero, and make it a pointer if the default is not zero.")
	}
}
