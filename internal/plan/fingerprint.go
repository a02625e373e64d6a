package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
)

// printer fingerprints what the user wrote, with the stack's secret.
type printer struct {
	secret record.Secret
	texts  seal.Texts
	// digests spares hashing a large file again for each machine that has it.
	digests map[seal.Ref]string
}

func newPrinter(secret record.Secret, texts seal.Texts) printer {
	return printer{secret, texts, map[seal.Ref]string{}}
}

var quotedRef = regexp.MustCompile(`"[a-z]+:[0-9a-f]{16}"`)

// of fingerprints a part of a spec, or returns "" if the part is unset. A Ref depends on the seal
// key, which differs between users, so the digest of its text takes its place.
func of[T any](p printer, part T) string {
	if v := reflect.ValueOf(part); v.IsZero() || ((v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0) {
		return ""
	}
	encoded, err := json.Marshal(part)
	if err != nil {
		panic(err) // a spec holds nothing that JSON cannot
	}
	return p.secret.Fingerprint(quotedRef.ReplaceAllStringFunc(string(encoded), func(quoted string) string {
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
	}))
}

// ImageKey returns the key of an image's base, or "" for no image.
func ImageKey(secret record.Secret, texts seal.Texts, image spec.Image) string {
	if image.Local {
		image.Source = "" // the absolute path differs between users; the label does not
	}
	return of(newPrinter(secret, texts), image)
}

// Inputs returns the fingerprints with which a machine counts as made from that profile.
func Inputs(secret record.Secret, texts seal.Texts, profile *spec.Profile) map[string]string {
	return newPrinter(secret, texts).inputs(profile)
}

// inputs fingerprints, by stack-file key, what only a new machine can take.
func (p printer) inputs(profile *spec.Profile) map[string]string {
	boot, hardware, roles := profile.FirstBoot, profile.Hardware, profile.Roles
	inputs := map[string]string{
		"image":           ImageKey(p.secret, p.texts, profile.Image),
		"cdrom":           ImageKey(p.secret, p.texts, profile.CDROM),
		"boot":            of(p, hardware.Boot),
		"firmware":        of(p, hardware.Firmware),
		"tpm":             of(p, hardware.TPM),
		"xml":             of(p, profile.XML),
		"guest":           of(p, boot.Guest),
		"addressing":      of(p, boot.Addressing),
		"user":            of(p, boot.User),
		"password":        of(p, boot.Password),
		"ssh_password":    of(p, boot.SSHPassword),
		"authorized_keys": of(p, boot.AuthorizedKeys),
		"packages":        of(p, boot.Packages),
		"cloud_init":      of(p, boot.CloudInit),
		"network_config":  of(p, boot.NetworkConfig),
		"ignition":        of(p, boot.Ignition),
		"env":             of(p, boot.Env),
		"files":           of(p, boot.Files),
		"run":             of(p, boot.Run),
		"roles.suse":      of(p, roles.SUSE),
		"roles.chrony":    of(p, roles.Chrony),

		"roles.node_exporter": of(p, roles.NodeExporter),
	}
	for _, disk := range hardware.Disks {
		inputs[diskKey+disk.Name] = of(p, disk.Bus)
	}
	// Of a pushed role, first boot sees only that it is on, and its container or release.
	if roles.HAProxy != nil {
		inputs["roles.haproxy"] = of(p, &roles.HAProxy.Container)
	}
	if roles.Dnsmasq != nil {
		inputs["roles.dnsmasq"] = of(p, &roles.Dnsmasq.Container)
	}
	if roles.Vault != nil {
		inputs["roles.vault"] = of(p, &roles.Vault.Release)
	}
	if roles.FluentBit != nil {
		inputs["roles.fluent_bit"] = of(p, &roles.FluentBit.Release)
	}
	maps.Copy(inputs, p.serverInputs(profile))
	maps.DeleteFunc(inputs, func(_, fingerprint string) bool { return fingerprint == "" })
	return inputs
}

// changedKeys lists the keys whose fingerprints differ, sorted.
func changedKeys(old, next map[string]string) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(next))
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool { return old[key] == next[key] || key == record.ScreenInput })
}

// Pushed fingerprints what a machine's pushed configuration is made from: its roles, and the machines that they name.
func Pushed(secret record.Secret, texts seal.Texts, rec *record.Record, roles spec.Roles) string {
	source := struct {
		HAProxy   *spec.HAProxy
		Dnsmasq   *spec.Dnsmasq
		Peers     []string
		Vault     *spec.Vault     `json:",omitempty"`
		FluentBit *spec.FluentBit `json:",omitempty"`
	}{HAProxy: roles.HAProxy, Dnsmasq: roles.Dnsmasq, Vault: roles.Vault, FluentBit: roles.FluentBit}
	served := roles.Served()
	for _, m := range rec.Machines {
		if roles.Dnsmasq != nil || slices.Contains(served, m.Group) {
			source.Peers = append(source.Peers, m.Hostname, m.NICs[0].MAC, m.NICs[0].Address.String())
		}
	}
	return of(newPrinter(secret, texts), source)
}

// serverInputs fingerprints what only a new server can take.
func (p printer) serverInputs(profile *spec.Profile) map[string]string {
	s := profile.Server
	if s == nil {
		return nil
	}
	root, floating := s.BootVolume, s.FloatingNetwork
	if profile.Size.Disk > 0 {
		root = "\x00own"
	}
	if s.FloatingAddress.IsValid() {
		floating = s.FloatingAddress.String()
	}
	return map[string]string{
		"openstack.keypair":           of(p, s.Keypair),
		"openstack.port":              of(p, s.Port),
		"openstack.server_group":      of(p, s.Group+s.Policy),
		"openstack.floating_ip":       of(p, floating),
		"openstack.boot_volume":       of(p, root),
		"openstack.volume_type":       of(p, s.VolumeType),
		"openstack.availability_zone": of(p, s.Zone),
		"openstack.config_drive":      of(p, s.ConfigDrive),
	}
}
