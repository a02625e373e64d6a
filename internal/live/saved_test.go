package live

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
)

func TestASavedOutputNeverOverwritesTheUsersFile(t *testing.T) {
	dir, path, key := t.TempDir(), filepath.Join(t.TempDir(), "kubeconfig"), seal.NewKey()
	want := &spec.Stack{Machines: []spec.Machine{{Group: "server", Outputs: []spec.Output{{Name: "config", Save: path}}}}}
	save := func(value string) error {
		list := MachineList{Sealed: seal.NewBox()}
		list.Outputs = map[string]seal.Ref{"server.config": list.Sealed.Put(key, seal.Content, value)}
		return list.saveOutputs(want, key, dir)
	}
	wantFile := func(when, text string) {
		t.Helper()
		check.Equal(t, when, string(check.Must(os.ReadFile(path))(t)), text)
	}
	check.NoError(t, os.WriteFile(path, []byte("the user's"), 0o644))
	check.Permanent(t, save("one"), "Drover has not written it")
	check.NoError(t, removeSavedOutputs(dir))
	wantFile("the user's file", "the user's")

	check.NoError(t, os.Remove(path))
	check.NoError(t, save("one"))
	check.Equal(t, "the mode", check.Must(os.Stat(path))(t).Mode(), fs.FileMode(0o600))
	check.NoError(t, os.WriteFile(path, []byte("edited"), 0o600))
	check.NoError(t, save("one"))
	wantFile("with the same value", "edited")
	check.NoError(t, save("two"))
	wantFile("with a new value", "two")

	check.NoError(t, RemoveInventory("", dir, nil))
	_, err := os.Stat(path)
	check.Equal(t, "it is gone after down", os.IsNotExist(err), true)
}
