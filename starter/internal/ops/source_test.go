package ops

import (
	"os"
	"testing"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/test/check"
)

func TestOnlyAnImageMayBeMissing(t *testing.T) {
	t.Chdir(t.TempDir())
	complete := func(keys string) error {
		check.NoError(t, os.WriteFile(stack.DefaultFile, []byte("name: s\ngroups: {box: {"+keys+"}}\n"), 0o600))
		return checkComplete(check.Must(stack.Load(stack.Options{}))(t))
	}
	check.NoError(t, complete("image: gone.qcow2, cdrom: {source: gone.iso}"))
	for _, name := range []string{"token", "image", "cdrom"} {
		if complete("image: debian-12, env: {"+name+": {file: gone}}") == nil {
			t.Errorf("the stack is complete without the secret env.%s", name)
		}
	}
}

func TestWithNoStackFileTheRecordGivesTheJumpHost(t *testing.T) {
	t.Chdir(t.TempDir())
	jump := func(set ...string) string {
		source := stack.Options{Name: "s", Set: set}
		return targetFor(source, spec.Locate(check.Must(stack.Locate(source))(t)).Target, &record.Record{Jump: "recorded"}).Jump
	}
	check.Equal(t, "the jump host", jump(), "recorded")
	check.Equal(t, "the jump host with --set", jump("ssh.jump=chosen"), "chosen")
	check.NoError(t, os.WriteFile(stack.DefaultFile, nil, 0o600))
	check.Equal(t, "the jump host with a stack file", jump(), "auto")
}
