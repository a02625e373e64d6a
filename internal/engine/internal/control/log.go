package control

import (
	"io"
	"os"
	"strings"
)

const (
	logLimit  = 4 << 20
	tailBytes = 4 << 10
	tailLines = 15
)

// Log returns the path of the engine's standard output and error.
func (d Dir) Log() string { return d.path("engine.log") }

// OpenLog opens the log in append mode, so that TrimLog can truncate it while the engine is writing.
func (d Dir) OpenLog() (*os.File, error) {
	return os.OpenFile(d.Log(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// LogSize returns the log's length, 0 if there is none.
func (d Dir) LogSize() int64 {
	info, err := os.Stat(d.Log())
	if err != nil {
		return 0
	}
	return info.Size()
}

// TrimLog empties the log if it is larger than logLimit, and keeps the end of it in engine.log.1.
func (d Dir) TrimLog() error {
	if d.LogSize() <= logLimit {
		return nil
	}
	end, err := d.logEnd(0, logLimit)
	if err != nil {
		return err
	}
	if err := os.Truncate(d.Log(), 0); err != nil {
		return err
	}
	return os.WriteFile(d.Log()+".1", end, 0o600)
}

// LogTail returns the last few lines written after the offset, indented for an error message.
func (d Dir) LogTail(offset int64) string {
	end, err := d.logEnd(offset, tailBytes)
	if err != nil {
		return "  " + err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(end)), "\n")
	return "  " + strings.Join(lines[max(0, len(lines)-tailLines):], "\n  ")
}

func (d Dir) logEnd(offset, limit int64) ([]byte, error) {
	file, err := os.Open(d.Log())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, max(offset, d.LogSize()-limit), limit))
}
