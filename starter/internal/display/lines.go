package display

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/drover-vm/drover/starter/internal/progress"
)

// noteInterval limits how often a step's detail is printed, so that it does not fill a CI log.
const noteInterval = 10 * time.Second

// lines prints a line for each change. It is used when the output is not a terminal.
type lines struct {
	io.Writer
	began time.Time
	shown map[string]shownLine
}

type shownLine struct {
	step, note, retry string
	at                time.Time
}

func newLines(w io.Writer) rows {
	return &lines{Writer: w, began: time.Now(), shown: map[string]shownLine{}}
}

func (l *lines) Show(r progress.Row) {
	now, last := time.Now(), l.shown[r.Name]
	next := shownLine{step: r.Step, note: noteOf(r), retry: r.Retry, at: now}
	if r.Total > 0 && r.Retry == "" {
		next.note += fmt.Sprintf(" %s of %s", humanize.IBytes(uint64(r.Done)), humanize.IBytes(uint64(r.Total)))
	}
	switch {
	case next.step != last.step, next.retry != last.retry && next.retry != "":
	case last.note == "" && strings.HasPrefix(next.note, "waiting for "): // It may not change again for minutes.
	case next.note == "", next.note == last.note, now.Sub(last.at) < noteInterval:
		return
	}
	l.shown[r.Name] = next
	text := r.Step
	if r.State > progress.Running && !r.Began.IsZero() {
		text += " after " + elapsed(r, now).Round(100*time.Millisecond).String()
	} else if next.note != "" {
		text += ": " + next.note
	}
	fmt.Fprintf(l, "%5s %s: %s\n", clock(now.Sub(l.began)), r.Name, text)
}

func (*lines) Close() error { return nil }
