package libvirt

import (
	"regexp"
	"testing"

	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
)

func TestUEFISnapshotsNeedANewLibvirtAndQcow2Variables(t *testing.T) {
	for _, c := range []struct {
		os      string
		version uint64
		refusal string
	}{
		{`<os/>`, 9_000_000, ""},
		{`<os firmware="efi"/>`, 9_000_000, "needs libvirt 10.10 or later, and the hypervisor has libvirt 9.0.0"},
		{`<os firmware="efi"><nvram format="qcow2">/v.qcow2</nvram></os>`, 10_009_000, "needs libvirt 10.10"},
		{`<os firmware="efi"><nvram format="qcow2">/v.qcow2</nvram></os>`, 10_010_000, ""},
		{`<os firmware="efi"><nvram templateFormat="raw" format="raw">/v.fd</nvram></os>`, 11_003_000, "in a raw file"},
		{`<os><nvram>/v.fd</nvram></os>`, 11_003_000, "in a raw file"},
		{`<os firmware="efi"><loader stateless="yes"/></os>`, 11_003_000, ""},
	} {
		doc := &libvirtxml.Domain{}
		check.NoError(t, doc.Unmarshal("<domain>"+c.os+"<devices/></domain>"))
		if err := whyNoSnapshots(doc, c.version); c.refusal == "" {
			check.NoError(t, err)
		} else {
			check.PermanentWithRemedy(t, err, c.refusal)
		}
	}
}

func TestBothTagsOfASnapshotAreValidInAQEMUJobID(t *testing.T) {
	jobID := regexp.MustCompile(`^[A-Za-z][A-Za-z0-9._-]*$`)
	first, second := record.Snapshot{Name: "v1.0_a-b"}.Tag(), record.Snapshot{Name: "v1.0_a-b", Alternate: true}.Tag()
	if first == second || !jobID.MatchString(snapshotPrefix+first) || !jobID.MatchString(snapshotPrefix+second) {
		t.Errorf("the tags are %q and %q", first, second)
	}
}

func TestAFragmentDecidesAboutTheGenerationID(t *testing.T) {
	const id = "43dc0cf8-809b-4adb-9bea-a9abb5f3d90e"
	for fragment, want := range map[string]*libvirtxml.DomainGenID{
		"":                          {},
		"<genid>" + id + "</genid>": {Value: id},
		`<os><type machine="isapc">hvm</type></os>`: nil,
	} {
		check.Equal(t, "with "+fragment, define(t, true, func(s *stack.Settings) { s.XML = fragment }).GenID, want)
	}
}
