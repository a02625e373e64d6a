package formats_test

import (
	"fmt"
	"testing"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/formats"
)

func TestASealedBoxOfVersion1Opens(t *testing.T) {
	texts := check.Must(formats.Decode[seal.Box](t, "v1/sealed.json").Open(seal.Key{1, 2, 3}))(t)
	byClass := map[seal.Class]string{}
	for ref, text := range texts {
		byClass[ref.Class()] = text
	}
	check.Equal(t, "its texts", byClass, map[seal.Class]string{seal.Secret: "a password", seal.Content: "a file\n", seal.Code: "a command"})
}

func TestARecordFromANewerDroverIsRefused(t *testing.T) {
	_, err := record.Decode[record.Record](fmt.Sprintf(`{"version": %d}`, record.Version+1))
	check.Permanent(t, err, fmt.Sprintf("it is in format %d, and this Drover reads up to format %d", record.Version+1, record.Version))
	check.Equal(t, "the remedy", fault.Remedy(err), "upgrade Drover")
}

func TestLostNamesEachKindOfBreak(t *testing.T) {
	old := []byte(`{"gone": 1, "type": 1, "value": 1, "emptied": [1], "deep": [{"a": true}], "short": [1, 1], "same": null}`)
	now := []byte(`{"type": "1", "value": 2, "emptied": [], "deep": [{"b": true}], "short": [1], "same": null, "added": 1}`)
	check.Equal(t, "types", formats.Lost(old, now, false), []string{".deep[0].a", ".emptied", ".gone", ".type"})
	check.Equal(t, "values", formats.Lost(old, now, true), []string{".deep[0].a", ".emptied", ".gone", ".short", ".type", ".value"})
}
