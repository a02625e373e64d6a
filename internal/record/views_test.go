package record_test

import (
	"testing"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/test/check"
)

func TestAHostSeesOnlyItsOwnPart(t *testing.T) {
	volume := record.Volume{Pool: "fast", Name: "v"}
	alone := &record.Record{
		Stack: "shop", ID: "1", Folders: map[string]string{"fast": "/srv"},
		Bases:    []record.Base{{Volume: volume, Parent: &record.Parent{Volume: volume}}},
		Machines: []record.Machine{{Pool: "fast", Replaces: &record.Machine{Pool: "slow"}, Adopted: &record.Adoption{Volumes: []record.Volume{volume}}}},
	}
	before := record.Encode(alone)
	both, other := alone.At("a"), alone.At("b")
	both.Machines, both.Bases, both.Here = append(both.Machines, other.Machines...), append(both.Bases, other.Bases...), "a"
	check.Equal(t, "the pools", both.Pools(), []string{"a/fast", "b/fast"})
	check.Equal(t, "the host's own part", record.Encode(both.Local()), before)
	check.Equal(t, "the original", record.Encode(alone), before)
}

func TestTheStampIsReadFromTheStartOfARecord(t *testing.T) {
	for _, rec := range []*record.Record{{Stack: "shop", ID: "1"}, {Stack: "shop", ID: "1", Revision: 7, Here: "a", Owner: "ann"}} {
		text := record.Encode(rec)
		check.Equal(t, "the stamp", record.DecodeStamp(text[:len(text)-5]), rec.Stamp())
	}
	check.Equal(t, "the stamp of other text", record.DecodeStamp("[1, 2"), record.Stamp{})
}
