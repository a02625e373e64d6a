package openstack

import (
	"encoding/json"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/formats"
)

// The fixture holds the responses of Glance and Nova for a stack with one machine.
func TestTheObjectsOfVersion1AreRead(t *testing.T) {
	var stored struct {
		Image  images.Image
		Server servers.Server
	}
	text, _ := formats.Files.ReadFile("v1/openstack.json")
	if err := json.Unmarshal(text, &stored); err != nil {
		t.Fatal(err)
	}
	rec, err := unpack[record.Record]("the record", property(stored.Image, documentProperty))
	if err != nil {
		t.Fatal(err)
	}
	check.Equal(t, "the record's name and tags", append(stored.Image.Tags, stored.Image.Name), []string{recordTag, documentName(recordTag, rec.Stack)})
	s, m := &server{stored.Server}, rec.Machines[0]
	check.Equal(t, "the server's marks", []string{s.machine(), s.Metadata[slotKey], (*s.Tags)[0]}, []string{m.UUID, m.Server.SlotID, mark(m.UUID)})
	progress, err := s.progress()
	check.Equal(t, "it is ready", progress.Ready && err == nil, true)
}

// The fixture has the parts of Glance's and Nova's responses that hold documents. The record and the progress each have two chunks.
func TestTheObjectsOfVersion2AreRead(t *testing.T) {
	stored := formats.Decode[struct {
		Record, Lock, Cached, Layer images.Image
		Server                      servers.Server
	}](t, "v2/openstack.json")
	check.Equal(t, "the record's healer", check.Must(unpack[record.Record]("the record", documentOf(stored.Record)))(t).Heal.ID, "x")
	check.Equal(t, "the lock's holder", check.Must(unpack[record.Lease]("the lock", documentOf(stored.Lock)))(t).Holder, "x")
	check.Equal(t, "the entry's holds", readCachedImage(stored.Cached).Holds, []record.Hold{{Lock: "x", Lease: "x"}})
	check.Equal(t, "the machine is cleaned", check.Must((&server{stored.Server}).progress())(t).Cleaned, true)

	check.Equal(t, "the lock's name and tags", append(stored.Lock.Tags, stored.Lock.Name), []string{leaseTag, documentName(leaseTag, "x")})
	check.Equal(t, "the lock is won", candidate{image: stored.Lock}.won(), true)
	check.Equal(t, "the tags of an entry and of a layer", append(stored.Cached.Tags, stored.Layer.Tags...), []string{cacheTag, baseTag})
	check.Equal(t, "the layer is unfinished", isUnfinishedLayer(stored.Layer), true)
}
