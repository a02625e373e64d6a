package openstack

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"

	"github.com/drover-vm/drover/internal/provider/openstack/cloudplan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
)

func TestAVolumeIsDistinguishedFromItsCopies(t *testing.T) {
	volume := func(id string, age time.Duration, server string, metadata ...string) volumes.Volume {
		v := volumes.Volume{ID: id, Name: "data", CreatedAt: time.Unix(1e9, 0).Add(-age), Metadata: map[string]string{slotKey: "slot"}}
		for pair := range slices.Chunk(metadata, 2) {
			v.Metadata[pair[0]] = pair[1]
		}
		if server != "" {
			v.Attachments = []volumes.Attachment{{ServerID: server}}
		}
		return v
	}
	clone := volume("clone", 0, "")
	clone.SourceVolID = "own"
	for name, c := range map[string]struct {
		recorded string
		among    []volumes.Volume
		want     string
	}{
		"by its ID":                       {"own", []volumes.Volume{volume("copy", time.Hour, "ours"), volume("own", 0, "")}, "own"},
		"with another volume's metadata":  {"own", []volumes.Volume{volume("own", 0, "", slotKey, "other")}, "own"},
		"gone":                            {"own", []volumes.Volume{volume("copy", 0, "ours")}, ""},
		"gone, with an adopted copy":      {"own", []volumes.Volume{volume("copy", 0, "", cloudplan.AdoptKey, "copy")}, "copy"},
		"a copy of an adopted volume":     {"own", []volumes.Volume{volume("second", 0, "", cloudplan.AdoptKey, "copy")}, ""},
		"no ID: the older":                {"", []volumes.Volume{volume("copy", 0, "theirs"), volume("own", time.Hour, "")}, "own"},
		"no ID: a restored copy in use":   {"", []volumes.Volume{volume("copy", 0, "ours", restoredKey, "b"), volume("own", time.Hour, "")}, "own"},
		"no ID: only copies":              {"", []volumes.Volume{volume("copy", 0, "theirs", restoredKey, "b"), clone}, ""},
		"no ID: restored into the volume": {"", []volumes.Volume{volume("copy", 0, "", restoredKey, "b"), volume("own", time.Hour, "ours", restoredKey, "b")}, "own"},
	} {
		m := &record.Machine{Server: &record.Server{SlotID: "slot"}}
		m.Server.IDs.SetVolume("data", c.recorded)
		check.Equal(t, name, cmp.Or(pickVolume(m, "data", "ours", c.among), &volumes.Volume{}).ID, c.want)
	}
}
