package stack_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/compile"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/stack"
)

func TestTheLargestStackFitsInAPayload(t *testing.T) {
	t.Chdir(t.TempDir())
	text := "name: large\nnetwork: {cidr: 10.0.0.0/16}\ndefaults: {image: debian-12, files: {/a: {file: a}}}\ngroups:\n  node:\n    machines:\n"
	for i := range 2000 {
		text += fmt.Sprintf("      node-%d: {mac: '52:54:00:00:%02x:%02x', address: 10.0.%d.%d}\n", i, i/250, i%250, i/250, i%250+2)
	}
	if err := errors.Join(os.WriteFile(stack.DefaultFile, []byte(text), 0o600), os.WriteFile("a", []byte(strings.Repeat("a", 1<<20)), 0o600)); err != nil {
		t.Fatal(err)
	}
	s, err := stack.Load(stack.Options{})
	if err != nil {
		t.Fatal(err)
	}
	payload, err := json.Marshal(compile.Stack(s, seal.NewKey()))
	if machines := len(s.Groups[0].Machines); err != nil || machines != 2000 || len(payload) > 2<<20-64<<10 {
		t.Errorf("%d machines come to %d bytes: %v", machines, len(payload), err)
	}
}
