package cli

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/drover-vm/drover/starter/internal/ops"
	"github.com/drover-vm/drover/test/check"
)

func TestRenderPrintsJSONLikeEveryOtherCommand(t *testing.T) {
	t.Chdir(t.TempDir())
	check.NoError(t, os.WriteFile("stack.yaml", []byte("{name: s, defaults: {image: debian-12}, groups: {web: {count: 2}}}"), 0o644))
	var got, want, stderr strings.Builder
	check.Equal(t, "the exit status", Run(t.Context(), []string{"render", "--json"}, Streams{Out: &got, Err: &stderr}, nil), 0)
	var files []ops.File
	check.NoError(t, json.Unmarshal([]byte(got.String()), &files))
	check.NoError(t, (&app{Streams: Streams{Out: &want}}).printJSON(files))
	check.Equal(t, "the output", got.String(), want.String())
}
