package guest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	// logLimit is how much of the end of a log is read. stepLogLimit is the same for one step, and maxStepLogs is how many steps are read.
	logLimit     = 2 << 20
	stepLogLimit = 256 << 10
	maxStepLogs  = 200
	// systemJournalLines limits the time that journalctl needs for a long journal.
	systemJournalLines = 20000

	startLeftOut = "[Drover has left out the start of this log.]\n"
)

// systemJournalScript prints the last $1 entries of systemd's journal, but at most $2 bytes.
const systemJournalScript = `entries=$(journalctl --no-pager --quiet --output short-iso-precise --lines "$1") || exit
printf '%s\n' "$entries" | tail -c "$2"`

// SystemJournal returns the end of systemd's journal, of all boots that it has. It may hold secrets.
func (c *Client) SystemJournal() (string, error) {
	text, err := requireSuccess(c.sudo(systemJournalScript, strconv.Itoa(systemJournalLines), strconv.Itoa(logLimit)))
	if len(text) >= logLimit || strings.Count(text, "\n") >= systemJournalLines {
		_, text, _ = strings.Cut(text, "\n") // half a line could contain half a secret, which would not be masked
		text = startLeftOut + text
	}
	return text, err
}

// LogFile returns the end of a log file. It may hold secrets. The error is fs.ErrNotExist if there is no such file.
func (c *Client) LogFile(name string) (text string, err error) {
	err = c.withFiles(func(f *rootFiles) error {
		if _, err := f.Stat(name); err != nil {
			return about(name, err)
		}
		text, err = f.logTail(name, logLimit)
		return err
	})
	return text, err
}

// logTail is like tail, but the text says if it is not the whole file.
func (f *rootFiles) logTail(name string, limit int64) (string, error) {
	text, size, err := f.tail(name, limit)
	if size > limit {
		text = startLeftOut + text
	}
	return text, err
}

// StepLogs returns the last output of each step of provisioning, in the order in which they last ran. Each step has a heading
// with its name and result. The text may hold secrets. After an error, it has the steps that were read.
func (c *Client) StepLogs() (string, error) {
	var logs strings.Builder
	err := c.withFiles(func(f *rootFiles) error {
		entries, err := f.journal()
		if err != nil {
			return err
		}
		jobs := lastOfEachJob(entries)
		if len(jobs) > maxStepLogs {
			jobs = jobs[len(jobs)-maxStepLogs:]
			logs.WriteString(startLeftOut)
		}
		for _, job := range jobs {
			state, stateErr := f.jobState(job.ID)
			text, logErr := f.logTail(f.jobPath(job.ID, "log"), stepLogLimit)
			if err := cmp.Or(stateErr, logErr); err != nil {
				return err
			}
			if state.line != "" { // otherwise the command has left the stack file, and its folder was deleted
				fmt.Fprintf(&logs, "==> %s (%s) <==\n%s\n", job.Name, state.result(), text)
			}
		}
		return nil
	})
	return logs.String(), err
}

func lastOfEachJob(entries []JournalEntry) (last []JournalEntry) {
	for _, entry := range entries {
		last = append(slices.DeleteFunc(last, func(earlier JournalEntry) bool { return earlier.ID == entry.ID }), entry)
	}
	return last
}

func (s jobState) result() string {
	switch {
	case s.running:
		return "still running"
	case s.status == "":
		return "interrupted"
	}
	return "exit status " + s.status
}
