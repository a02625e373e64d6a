package templates_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/test/check"
	rt "github.com/drover-vm/drover/test/rendertest"
)

// cloudInit passes texts to a subcommand of testdata/seeds.py, and returns its answer for each.
func cloudInit[T any](t testing.TB, verb string, texts ...string) []T {
	t.Helper()
	dir, args := t.TempDir(), []string{"testdata/seeds.py", verb}
	for i, text := range texts {
		args = append(args, rt.Write(t, filepath.Join(dir, fmt.Sprint(i)), text))
	}
	var stderr bytes.Buffer
	cmd := exec.Command("/usr/bin/python3", args...) // This Python has the distribution's cloud-init.
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, &stderr)
	}
	var answers []T
	check.NoError(t, json.Unmarshal(out, &answers))
	return answers
}

// verdict is the answer of `cloud-init schema`.
type verdict struct {
	Valid bool
	Said  string
}

// masked returns the machine as `drover render` shows it.
func masked(m templates.Machine) templates.Machine {
	m.Texts, m.HostKey.Private, m.LoginKey = m.Texts.Masked(), seal.Mask, "ssh-ed25519 "+seal.Mask
	return m
}
