package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/templates/role"
	"github.com/drover-vm/drover/templates/roles"
)

// fingerprinter computes fingerprints of the user's settings, keyed with the stack's secret.
type fingerprinter struct {
	secret record.Secret
	texts  seal.Texts
	// digests is a cache, so that a large file that many machines share is hashed only once.
	// For a streamed file, it holds the hash of the content. So a file has the same fingerprint whether it is streamed or not.
	digests map[seal.Ref]string
}

func newFingerprinter(secret record.Secret, texts seal.Texts) fingerprinter {
	return fingerprinter{secret, texts, map[seal.Ref]string{}}
}

var quotedRef = regexp.MustCompile(`"[a-z]+:[0-9a-f]{16}"`)

// fingerprint returns the fingerprint of the JSON of a part of a spec.
func (p fingerprinter) fingerprint(encoded []byte) string {
	return p.secret.Fingerprint(p.byContent(encoded))
}

// byContent replaces each Ref with the hash of its text. A Ref depends on the seal key, which differs between users.
func (p fingerprinter) byContent(encoded []byte) string {
	return quotedRef.ReplaceAllStringFunc(string(encoded), func(quoted string) string {
		ref := seal.Ref(quoted[1 : len(quoted)-1])
		text, sealed := p.texts[ref]
		if !sealed {
			return quoted
		}
		if p.digests[ref] == "" {
			sum := sha256.Sum256([]byte(text))
			p.digests[ref] = hex.EncodeToString(sum[:])
		}
		return p.digests[ref]
	})
}

// ImageKey returns the key of an image's base, or "" for no image.
func ImageKey(secret record.Secret, texts seal.Texts, image spec.Image) string {
	if image = withoutLocalPath(image); image == (spec.Image{}) {
		return ""
	}
	return newFingerprinter(secret, texts).fingerprint(field.JSON(image))
}

// withoutLocalPath removes an image's absolute path, which differs between users. The label still identifies the image.
func withoutLocalPath(image spec.Image) spec.Image {
	if image.Local {
		image.Source = ""
	}
	return image
}

// Inputs returns the fingerprints that are recorded for a machine created from the profile.
func Inputs(secret record.Secret, texts seal.Texts, profile *spec.Profile) map[string]string {
	return newFingerprinter(secret, texts).inputs(profile)
}

// inputs returns a fingerprint for each role and for each field that is tagged cost:"first-boot" or cost:"provision" and set, by stack-file key.
func (p fingerprinter) inputs(profile *spec.Profile) map[string]string {
	shared := *profile
	shared.Image, shared.CDROM = withoutLocalPath(shared.Image), withoutLocalPath(shared.CDROM)
	shared.FirstBoot.Files = slices.Clone(shared.FirstBoot.Files)
	for i := range shared.FirstBoot.Files {
		shared.FirstBoot.Files[i].Executable = false
	}
	if shared.Server != nil && shared.Size.Disk > 0 {
		// The size of the stack's own boot volume can change with a restart, but only a new server can gain or lose the volume.
		shared.Server = new(*shared.Server)
		shared.Server.BootVolume = "\x00own"
	}
	inputs := map[string]string{}
	for key, encoded := range field.Inputs(shared) {
		inputs[key] = p.fingerprint(encoded)
	}
	for _, r := range roles.Of(profile.Roles) {
		inputs[r.InputKey()] = p.fingerprint(field.FirstBootJSON(r.Config))
	}
	return inputs
}

// changedKeys lists the keys whose fingerprints differ, sorted.
func changedKeys(old, next map[string]string) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(next))
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool { return old[key] == next[key] || key == record.ScreenInput })
}

// Pushed returns a fingerprint of everything that a machine's pushed configuration is made from: its pushed roles,
// and the machines that they name. It returns "" if there is no pushed role.
func Pushed(secret record.Secret, texts seal.Texts, rec *record.Record, stored spec.Roles) string {
	configs, allMachines := map[*role.Definition]role.Config{}, false
	for _, r := range roles.Of(stored) {
		if r.IsPushed() {
			configs[r.Definition], allMachines = r.Config, allMachines || r.Traits().NamesAllMachines
		}
	}
	if len(configs) == 0 {
		return ""
	}
	var peers []string
	served := roles.Served(stored)
	for _, m := range rec.Machines {
		if allMachines && !m.IsGateway() || slices.Contains(served, m.Group) {
			peers = append(peers, m.Hostname, m.NICs[0].MAC, m.NICs[0].Address.String())
		}
	}
	// The layout of this JSON object must not change, or an upgrade would push to every machine.
	var before, after string
	for _, d := range roles.InStoredOrder() {
		member := fmt.Sprintf("%q:%s", d.Field.Name, field.JSON(configs[d]))
		if d.AlwaysInPushed {
			before += member + ","
		} else if configs[d] != nil {
			after += "," + member
		}
	}
	return newFingerprinter(secret, texts).fingerprint(fmt.Appendf(nil, `{%s"Peers":%s%s}`, before, field.JSON(peers), after))
}
