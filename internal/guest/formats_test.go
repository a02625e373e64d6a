package guest

import (
	"fmt"
	"io/fs"
	"testing"
	"time"

	"github.com/drover-vm/drover/internal/tree"
	"github.com/drover-vm/drover/test/check"
	"github.com/drover-vm/drover/test/formats"
)

func TestTheJobsOfVersion2AreRead(t *testing.T) {
	g := newTestGuest(t)
	g.state = formats.Copy(t, "v2/guest")
	client := g.connect(t.Context())
	check.Equal(t, "the journal", check.Must(client.Journal("first"))(t), []JournalEntry{{"first", "run-done", "run[0]"}, {"first", "rename", "set the hostname"}})
	check.Equal(t, "a log", check.Must(client.JobLogTail("run-done"))(t), "hello\n")
	for _, c := range []struct {
		id     string
		result error
		starts string
	}{
		{"run-done", nil, ""}, {"run-failed", ExitError{"7"}, ""}, {"run-cut", ErrCutShort, ""}, {"run-reported", nil, "x"},
	} {
		err := client.RunJob(g.command(c.id, "true"), Watch{Token: "second", Until: time.Now().Add(time.Minute)})
		check.Equal(t, "the result of "+c.id, fmt.Sprint(err), fmt.Sprint(c.result))
		check.Equal(t, "the starts after "+c.id, g.read("starts"), c.starts)
	}
}

func TestAManifestOfVersion2IsRead(t *testing.T) {
	g, stored := newTestGuest(t), manifest{}
	g.state = formats.Copy(t, "v2/guest")
	check.NoError(t, g.connect(t.Context()).withFiles(func(f *rootFiles) error {
		text, err := f.read(f.manifestPath("/opt/app"))
		stored.add(text)
		check.Equal(t, "it is written again", stored.String(), text)
		return err
	}))
	check.Equal(t, "the entries", stored, manifest{
		".":         {State: found, Mode: fs.ModeDir | 0o755},
		"link":      {State: sent, Mode: fs.ModeSymlink, Content: "tool"},
		"new\nline": {State: sending, Mode: 0o644, Owner: ownerToSet},
		"tool":      {State: sent, Mode: fs.ModeSetuid | 0o750, Content: tree.OfText("12345").Digest, Size: 5, Modified: 1767323045, Owner: "ops:ops"},
	})
}
