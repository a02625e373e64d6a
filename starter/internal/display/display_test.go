package display

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/drover-vm/drover/starter/internal/progress"
)

func TestLinesSayEachChangeOnce(t *testing.T) {
	var out strings.Builder
	display, began := newLines(&out), time.Now()
	for _, row := range []progress.Row{
		{Step: "domain"},
		{Step: "domain", Attempt: 2, Retry: "libvirt\nis away"},
		{Step: "domain", Attempt: 3, Retry: "libvirt\nis away"},
		{Step: "wait for SSH"},
		{Step: "wait for SSH", Detail: "too soon after the last line"},
		{Step: "ready", State: progress.Succeeded, Began: began, Ended: began.Add(61250 * time.Millisecond)},
	} {
		row.Name = "box"
		display.Show(row)
	}
	const want = "box: domain\nbox: domain: try 2, last error: libvirt is away\nbox: wait for SSH\nbox: ready after 1m1.3s\n"
	if got := regexp.MustCompile(`(?m)^ *\d+:\d\d `).ReplaceAllString(out.String(), ""); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestATerminalRowFitsItsWidth(t *testing.T) {
	began := time.Now()
	for want, row := range map[string]progress.Row{
		"✓ box  1:05  ready":                                          {State: progress.Succeeded, Step: "ready", Began: began, Ended: began.Add(65 * time.Second)},
		"· box  0:00  waiting              for lb":                    {Step: "waiting", Detail: "for lb"},
		"· box  0:00  upload               [======>-------] 1.0 MiB…": {Step: "upload", Done: 1 << 20, Total: 2 << 20},
		"· box  0:00  domain               try 2, last error: 接続…":    {Step: "domain", Attempt: 2, Retry: strings.Repeat("接続が切れた", 9)},
	} {
		row.Name = "box"
		display := &terminal{file: os.Stderr, plain: true, rows: map[string]progress.Row{"box": row}, nameWidth: 3}
		if got := display.line("box", 60); got != want || runewidth.StringWidth(got) > 60 {
			t.Errorf("got  %q\nwant %q", got, want)
		}
	}
}
