package display

import (
	"bytes"
	"fmt"
	"io"
	"sync"
)

// longestLine limits the memory for a line that never ends. A longer line is printed in parts.
const longestLine = 1 << 20

// Labels prints the output of several machines, line by line, with the machine's name in front. Lines never mix.
type Labels struct {
	mu      sync.Mutex
	width   int
	writers []*labelWriter
}

// Writer returns a writer whose lines go to w. Create all writers before you use one.
func (l *Labels) Writer(w io.Writer, label string) io.Writer {
	writer := &labelWriter{labels: l, to: w, label: label}
	l.width, l.writers = max(l.width, len(label)), append(l.writers, writer)
	return writer
}

// Flush prints each last line that has no newline.
func (l *Labels) Flush() {
	for _, w := range l.writers {
		if len(w.partial) > 0 {
			_, _ = w.Write([]byte("\n")) // there is nowhere to report that the output is closed
		}
	}
}

type labelWriter struct {
	labels  *Labels
	to      io.Writer
	label   string
	partial []byte
}

func (w *labelWriter) Write(text []byte) (int, error) {
	w.labels.mu.Lock()
	defer w.labels.mu.Unlock()
	var out []byte
	for part := range bytes.Lines(text) {
		part, ended := bytes.CutSuffix(part, []byte("\n"))
		if w.partial = append(w.partial, part...); ended || len(w.partial) >= longestLine {
			out = fmt.Appendf(out, "%-*s | %s\n", w.labels.width, w.label, w.partial)
			w.partial = w.partial[:0]
		}
	}
	_, err := w.to.Write(out)
	return len(text), err
}
