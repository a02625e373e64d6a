package guest

import (
	"io"
	"os"
	"slices"
	"strings"
)

// JournalEntry says that a run of Drover has started or watched a job. The guest's journal has a line for each, oldest first.
type JournalEntry struct{ Token, ID, Name string }

// journalTail is how much of the journal's end is read. It holds more steps than one run can have.
const journalTail = 256 << 10

func (f *rootFiles) journalPath() string { return f.jobPath("journal") }

// tail returns the last bytes of a file, without the first line if that is incomplete. It returns "" if there is no such file.
func (f *rootFiles) tail(name string, limit int64) (text string, size int64, err error) {
	info, err := f.Stat(name)
	if err != nil {
		return "", 0, ignoreNotExist(err)
	}
	offset := max(0, info.Size()-limit)
	if text, err = f.readAt(name, offset, info.Size()-offset); offset > 0 {
		_, text, _ = strings.Cut(text, "\n")
	}
	return text, info.Size(), err
}

func (f *rootFiles) addToJournal(entry JournalEntry) error {
	line := entry.Token + " " + entry.ID + " " + entry.Name + "\n"
	last, size, err := f.tail(f.journalPath(), int64(len(line))+1)
	if err != nil || last == line {
		return err
	}
	file, err := f.OpenFile(f.journalPath(), os.O_WRONLY|os.O_CREATE)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err = file.Seek(size, io.SeekStart); err == nil {
		_, err = io.WriteString(file, line)
	}
	return err
}

// journal lists the jobs of all runs, oldest first.
func (f *rootFiles) journal() (entries []JournalEntry, err error) {
	text, _, err := f.tail(f.journalPath(), journalTail)
	for line := range strings.Lines(text) {
		line, complete := strings.CutSuffix(line, "\n")
		if fields := strings.SplitN(line, " ", 3); complete && len(fields) == 3 {
			entries = append(entries, JournalEntry{fields[0], fields[1], fields[2]})
		}
	}
	return entries, err
}

// Journal lists the jobs of one run of Drover, in order.
func (c *Client) Journal(token string) (entries []JournalEntry, err error) {
	err = c.withFiles(func(f *rootFiles) error {
		entries, err = f.journal()
		return err
	})
	return slices.DeleteFunc(entries, func(entry JournalEntry) bool { return entry.Token != token }), err
}

// JobLog returns what a job has printed, from an offset on. It returns at most limit bytes. The log may hold secrets.
func (c *Client) JobLog(id string, offset, limit int64) (text string, err error) {
	err = c.withFiles(func(f *rootFiles) error {
		text, err = f.readAt(f.jobPath(id, "log"), offset, limit)
		return ignoreNotExist(err)
	})
	return text, err
}

// JobLogTail returns the end of what a job has printed. It may hold secrets.
func (c *Client) JobLogTail(id string) (text string, err error) {
	err = c.withFiles(func(f *rootFiles) error {
		text, _, err = f.tail(f.jobPath(id, "log"), 32<<10)
		return err
	})
	return text, err
}
