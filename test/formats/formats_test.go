package formats_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/formats"
	"github.com/drover-vm/drover/workflows"
)

func fixture(t *testing.T, name string) []byte {
	t.Helper()
	text, err := formats.Files.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func stored[T record.Stored](text []byte) ([]byte, error) {
	doc, err := record.Decode[T](string(text))
	return []byte(record.Encode(doc)), err
}

func payload[T any](text []byte) ([]byte, error) {
	var value T
	if err := json.Unmarshal(text, &value); err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

// These fixtures set every field. The values are arbitrary.
func TestEveryFieldOfVersion1IsRead(t *testing.T) {
	for name, reread := range map[string]func([]byte) ([]byte, error){
		"record": stored[record.Record], "lease": stored[record.Lease], "progress": stored[record.Progress],
		"request": payload[activities.Request], "outline": payload[activities.Outline], "work": payload[activities.Work],
		"machine": payload[workflows.MachineInput], "result": payload[workflows.Result], "memo": payload[workflows.Memo],
		"expiry": payload[activities.Expiry], "failure": payload[activities.Failure],
	} {
		old := fixture(t, "v1/fields/"+name+".json")
		now, err := reread(old)
		if lost := formats.Lost(old, now, true); err != nil || len(lost) > 0 {
			t.Errorf("%s loses %q: %v", name, lost, err)
		}
	}
}

func TestASealedBoxOfVersion1Opens(t *testing.T) {
	var box seal.Box
	if err := json.Unmarshal(fixture(t, "v1/sealed.json"), &box); err != nil {
		t.Fatal(err)
	}
	texts, err := box.Open(seal.Key{1, 2, 3})
	if err != nil {
		t.Fatal(err)
	}
	byClass := map[seal.Class]string{}
	for ref, text := range texts {
		byClass[ref.Class()] = text
	}
	check.Equal(t, "its texts", byClass, map[seal.Class]string{seal.Secret: "a password", seal.Content: "a file\n", seal.Code: "a command"})
}

func TestARecordFromANewerDroverIsRefused(t *testing.T) {
	_, err := record.Decode[record.Record](strings.Replace(string(fixture(t, "v1/fields/record.json")), `"version": 1`, `"version": 3`, 1))
	check.Permanent(t, err, "it is in format 3, and this Drover reads up to format 2")
	check.Equal(t, "the remedy", fault.Remedy(err), "upgrade Drover")
}

func TestLostNamesEachKindOfBreak(t *testing.T) {
	old := []byte(`{"gone": 1, "type": 1, "value": 1, "emptied": [1], "deep": [{"a": true}], "same": null}`)
	now := []byte(`{"type": "1", "value": 2, "emptied": [], "deep": [{"b": true}], "same": null, "added": 1}`)
	check.Equal(t, "types", formats.Lost(old, now, false), []string{".deep[0].a", ".emptied", ".gone", ".type"})
	check.Equal(t, "values", formats.Lost(old, now, true), []string{".deep[0].a", ".emptied", ".gone", ".type", ".value"})
}
