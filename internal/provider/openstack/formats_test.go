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
