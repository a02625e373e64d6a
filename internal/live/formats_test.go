package live

import (
	"context"
	"os"
	"testing"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/formats"
)

// oneLog is a hypervisor that has nothing but a saved log.
type oneLog struct {
	provider.Driver
	provider.SavedLogs
	content []byte
}

func (l oneLog) SavedLog(context.Context, *record.Record, *record.Machine) ([]byte, error) {
	return l.content, nil
}

func TestTheSavedLogOfVersion2IsRead(t *testing.T) {
	s := &Stack{Provider: &provider.Provider{Driver: oneLog{content: formats.Read(t, "v2/previous.json")}}}
	formats.Unchanged(t, "v2/previous.json", check.Must(s.Previous(t.Context(), &record.Machine{}))(t))
}

func TestAStacksFolderOfVersion2IsRead(t *testing.T) {
	dir, key := formats.Copy(t, "v2/home/stacks/old@local-a32adef87424"), seal.NewKey()
	t.Chdir(t.TempDir()) // The fixture's paths are relative.
	check.NoError(t, os.WriteFile("old.inventory.ini", nil, 0o600))
	check.Equal(t, "the inventory's path", LastInventory(dir), "old.inventory.ini")

	check.NoError(t, os.WriteFile("kubeconfig", []byte("edited"), 0o600))
	list := MachineList{Sealed: seal.NewBox()}
	list.Outputs = map[string]seal.Ref{"server.config": list.Sealed.Put(key, seal.Content, "a value")}
	want := &spec.Stack{Machines: []spec.Machine{{Group: "server", Outputs: []spec.Output{{Name: "config", Save: "kubeconfig"}}}}}
	check.NoError(t, list.saveOutputs(want, key, dir))
	check.Equal(t, "a saved output whose value is the same", string(check.Must(os.ReadFile("kubeconfig"))(t)), "edited")
}
