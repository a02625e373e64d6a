package display

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/drover-vm/drover/starter/internal/progress"
)

const (
	frameTime = 100 * time.Millisecond
	stepWidth = len("wait for cloud-init")
	longName  = 32
)

var (
	spinner = []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	marks   = map[progress.State]string{progress.Waiting: "·", progress.Succeeded: "✓", progress.Failed: "✗", progress.Cancelled: "-"}
	colours = map[progress.State]string{progress.Waiting: "2", progress.Running: "36", progress.Succeeded: "32", progress.Failed: "31", progress.Cancelled: "33"}
)

// terminal keeps one line on the screen for each row, and redraws it.
type terminal struct {
	*mpb.Progress
	file  *os.File
	plain bool
	bars  map[string]*mpb.Bar

	mu        sync.Mutex
	rows      map[string]progress.Row
	nameWidth int
}

func newTerminal(file *os.File) rows {
	return &terminal{
		Progress: mpb.New(mpb.WithOutput(file), mpb.WithRefreshRate(frameTime)),
		file:     file, plain: os.Getenv("NO_COLOR") != "", bars: map[string]*mpb.Bar{}, rows: map[string]progress.Row{},
	}
}

func (t *terminal) Show(r progress.Row) {
	t.mu.Lock()
	t.rows[r.Name] = r
	t.nameWidth = min(max(t.nameWidth, runewidth.StringWidth(r.Name)), longName)
	count := len(t.rows)
	t.mu.Unlock()

	// When there are more rows than fit on the screen, drop those that succeeded.
	_, height, _ := term.GetSize(int(t.file.Fd()))
	drop := r.State == progress.Succeeded && count >= height
	switch bar := t.bars[r.Name]; {
	case bar == nil && !drop:
		filler := mpb.BarFillerFunc(func(w io.Writer, stats decor.Statistics) error {
			_, err := io.WriteString(w, t.line(r.Name, stats.AvailableWidth))
			return err
		})
		// Add fails if the terminal has been closed.
		if bar, err := t.Add(0, filler, mpb.BarFillerTrim()); err == nil {
			t.bars[r.Name] = bar
		}
	case bar != nil && drop:
		bar.Abort(true)
		delete(t.bars, r.Name)
	}
}

func (t *terminal) line(name string, width int) string {
	t.mu.Lock()
	r, nameWidth := t.rows[name], t.nameWidth
	t.mu.Unlock()

	now, mark, note := time.Now(), marks[r.State], noteOf(r)
	if r.State == progress.Running {
		mark = string(spinner[now.UnixMilli()/frameTime.Milliseconds()%int64(len(spinner))])
	}
	if r.Total > 0 && r.Retry == "" {
		note = transfer(r)
	}
	if over := runewidth.StringWidth(name) - nameWidth; over > 0 {
		name = runewidth.TruncateLeft(name, over+1, "…")
	}
	text := fmt.Sprintf(" %s %5s  %-*s  %s", runewidth.FillRight(name, nameWidth), clock(elapsed(r, now)), stepWidth, r.Step, note)
	if !t.plain {
		mark = "\x1b[" + colours[r.State] + "m" + mark + "\x1b[0m"
	}
	return mark + runewidth.Truncate(strings.TrimRight(text, " "), width-2, "…")
}

func transfer(r progress.Row) string {
	var bar strings.Builder
	_ = mpb.BarStyle().Build().Fill(&bar, decor.Statistics{AvailableWidth: 16, Total: r.Total, Current: r.Done})
	return fmt.Sprintf("%s %s of %s", &bar, humanize.IBytes(uint64(r.Done)), humanize.IBytes(uint64(r.Total)))
}

// Close draws the rows a last time, and leaves them on the screen.
func (t *terminal) Close() error {
	for _, bar := range t.bars {
		bar.Abort(false)
	}
	t.Wait()
	return nil
}
