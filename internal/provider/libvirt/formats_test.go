package libvirt

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/formats"
)

func version2(t *testing.T, name string) string {
	return strings.TrimSpace(string(formats.Read(t, "v2/libvirt/"+name)))
}

func TestTheSecretsOfVersion2AreRead(t *testing.T) {
	document := func(name string) (text string, identity []string) {
		doc := check.Must(parseXML[libvirtxml.Secret](version2(t, name), nil))(t)
		return check.Must(unpack(doc.Description))(t), []string{doc.Usage.Volume, doc.UUID}
	}
	text, identity := document("secret.xml")
	rec := check.Must(record.DecodeRecord("old", text))(t)
	check.Equal(t, "the record's secret", identity, []string{recordUsage + "old", rec.ID})
	check.Equal(t, "its stamp", record.DecodeStamp(text), rec.Stamp())
	check.Equal(t, "its ttl", rec.TTL, time.Hour)
	check.Equal(t, "its healing", rec.Heal.Settings, spec.Heal{Every: time.Hour, After: 2 * time.Hour})
	key := record.Secret(check.Must(base64.StdEncoding.DecodeString(strings.Fields(version2(t, "secret.txt"))[1]))(t))
	check.Equal(t, "its key fits", key.Fits(rec), true)
	check.Equal(t, "a machine's variables", check.Must(rec.Checks.Open(key))(t).Of(rec.Machines[2].ID).Vars, `{"tier":"data"}`)

	_, identity = document("secret-copy.xml")
	check.Equal(t, "the copy's secret", identity, []string{copyUsage + "old", derivedUUID(copyUsage, rec.ID)})

	text, identity = document("secret-image.xml")
	base := rec.Bases[0]
	check.Equal(t, "the image's secret", identity, []string{cacheUsage + base.Volume.String(), derivedUUID(cacheUsage, base.Volume.String())})
	check.Equal(t, "the image has the base's edition", record.DecodeCachedImage(base.Volume, text).Has(base.Edition), true)

	text, identity = document("lock.xml")
	lease := check.Must(record.Decode[record.Lease](text))(t)
	check.Equal(t, "the lock's secret", identity, []string{leaseUsage + "old", derivedUUID("old", lease.ID)})

	check.Equal(t, "a large record", check.Must(unpack(version2(t, "packed.txt")))(t), `{"version":2,"stack":"large"}`)
}

func TestTheMarksOfVersion2AreRead(t *testing.T) {
	doc := check.Must(parseXML[libvirtxml.Domain](version2(t, "moving.xml"), nil))(t)
	check.Equal(t, "the progress", check.Must(readProgress(doc))(t).Equal(record.Progress{Finished: true, Ready: true, Stopped: "1798897673.894941072"}), true)
	state := check.Must(moveStateOf(doc))(t)
	check.Equal(t, "the move", state, moveState{
		moveMark:  moveMark{XMLName: state.XMLName, Attempt: "K3JD7QW2", Incoming: true, Running: true, Autostart: true},
		committed: true, namespaces: []string{"urn:drover:move", "urn:drover:move:K3JD7QW2"},
	})
}

// The record does not list these objects, so only their names say whose they are.
func TestTheNamesOfVersion2StayTheSame(t *testing.T) {
	m := &record.Machine{Hostname: "old-db", UUID: "UUID"}
	formats.Unchanged(t, "v2/libvirt/names.json", map[string]string{
		"saved log": savedLogName(&record.Record{ID: "ID"}, m), "snapshot": snapshotPrefix, "pool of a move": socketPoolName(m),
	})
}
