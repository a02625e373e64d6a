package guest

import (
	_ "embed" // for the scripts
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/drover-vm/drover/templates"
)

var (
	//go:embed scripts/runner.sh
	runnerScript string
	//go:embed scripts/launch.sh
	launchScript string
	//go:embed scripts/kill.sh
	killScript string
)

var (
	// ErrRunning means that a job has not ended yet.
	ErrRunning = errors.New("it is still running")
	// ErrCutShort means that a job's runner ended without a result. Usually the guest was restarted.
	ErrCutShort = errors.New("was cut short by a restart")
	// errNotStarted means that the runner has declined to start a job.
	errNotStarted = errors.New("it has not started, because the guest is going down or busy with another step")
)

// ExitError is the result of a job that has failed.
type ExitError struct{ Status string }

func (e ExitError) Error() string { return "exited with status " + e.Status }

// Watch says who waits for a job.
type Watch struct {
	// Token is the same for all attempts of one run of Drover. It has no spaces.
	Token string
	// Until is when to return ErrRunning.
	Until time.Time
	// Obsolete reports whether the job with that ID is no longer wanted. If such a job is still running, it is ended.
	Obsolete func(id string) bool
}

// jobState is the line that scripts/runner.sh keeps for a job.
type jobState struct {
	line, token, pid, status string
	running                  bool
}

func (f *rootFiles) jobPath(id string, file ...string) string {
	return path.Join(append([]string{f.state, "steps", id}, file...)...)
}

func (f *rootFiles) jobState(id string) (jobState, error) {
	for {
		text, err := f.read(f.jobPath(id, "state"))
		s, boot := jobState{line: strings.TrimSpace(text)}, ""
		if fields, _ := fmt.Sscan(text, &s.token, &boot, &s.pid, &s.status); fields != 3 || err != nil {
			return s, err
		}
		command, _ := f.readAt("/proc/"+s.pid+"/cmdline", 0, 4096) // It fails in several ways for a process that is ending.
		if s.running = strings.Contains(command, f.jobPath(id, "runner")); s.running {
			return s, nil
		}
		// The runner may have written its result and ended between the two reads.
		if again, err := f.read(f.jobPath(id, "state")); again == text || err != nil {
			return s, err
		}
	}
}

// RunJob makes the guest run a job, and waits for its result. The job goes on if the connection ends, and the next call only watches it.
//
// A job that must run only once is started again only if it has failed, and an earlier run of Drover has reported that failure.
// The error is an ExitError or ErrCutShort for a job that has failed.
func (c *Client) RunJob(job templates.Job, watch Watch) (result error) {
	err := c.withFiles(func(f *rootFiles) (err error) {
		result, err = c.runJob(f, job, watch)
		return err
	})
	return errors.Join(err, result)
}

// runJob returns what has become of the job, and any error of the connection.
func (c *Client) runJob(f *rootFiles, job templates.Job, watch Watch) (result, err error) {
	s, err := f.jobState(job.ID)
	if err != nil {
		return nil, err
	}
	var launch *background
	switch reuse, err := f.reusesState(job, s, watch.Token); {
	case err != nil:
		return nil, err
	case !reuse:
		if busy, err := c.endObsoleteJob(f, watch); busy != nil || err != nil {
			return busy, err
		}
		if launch, err = c.launch(f, job, s, watch.Token); err != nil {
			return nil, err
		}
		defer launch.session.Close()
	}
	for before, listed := s, false; ; {
		launchEnded := launch.wait(pollInterval, s.running)
		if s, err = f.jobState(job.ID); err != nil {
			return nil, err
		}
		if launch != nil && s.line == before.line {
			if launchEnded || time.Now().After(watch.Until) {
				return launch.whyNotStarted(), nil
			}
			continue
		}
		if !listed {
			if listed, err = true, f.addToJournal(JournalEntry{watch.Token, job.ID, job.Name}); err != nil {
				return nil, err
			}
		}
		if !s.running {
			return f.resultOf(job, s, watch.Token)
		}
		if time.Now().After(watch.Until) {
			return ErrRunning, nil
		}
	}
}

// reusesState reports whether this run must use the job's existing state, and not start it again.
func (f *rootFiles) reusesState(job templates.Job, s jobState, token string) (bool, error) {
	switch {
	case s.line == "":
		return false, nil
	case !job.Once:
		return s.token == token && (s.running || s.status != ""), nil
	case s.running || s.status == "0":
		return true, nil
	}
	reportedBy, err := f.read(f.jobPath(job.ID, "reported"))
	return reportedBy == "" || reportedBy == token, err
}

func (f *rootFiles) resultOf(job templates.Job, s jobState, token string) (result, err error) {
	switch {
	case s.status == "0":
		return nil, nil
	case s.status != "":
		result = ExitError{s.status}
	case job.Once:
		result = ErrCutShort
	default:
		return errors.New("it was interrupted, and starts again"), nil
	}
	return result, f.put(f.jobPath(job.ID, "reported"), token, 0o600)
}

// endObsoleteJob ends an obsolete job that is still running. If another job is running, it says so in busy.
func (c *Client) endObsoleteJob(f *rootFiles, watch Watch) (busy, err error) {
	current, err := f.read(f.jobPath("current"))
	if current = strings.TrimSpace(current); current == "" || err != nil {
		return nil, err
	}
	switch s, err := f.jobState(current); {
	case err != nil || !s.running:
		return nil, err
	case watch.Obsolete != nil && watch.Obsolete(current):
		_, err := c.sudo(killScript, s.pid)
		return nil, err
	default:
		return fmt.Errorf("a step of an earlier run is still running, as process group %s", s.pid), nil
	}
}

func (c *Client) launch(f *rootFiles, job templates.Job, seen jobState, token string) (*background, error) {
	for _, file := range job.Files {
		if !path.IsAbs(file.Path) {
			file.Path = f.jobPath(job.ID, file.Path)
		}
		if err := f.put(file.Path, file.Content, modeOf(file.Mode)); err != nil {
			return nil, err
		}
	}
	for name, content := range map[string]string{"script": job.Script, "runner": templates.GoingDownScript() + runnerScript} {
		if err := f.put(f.jobPath(job.ID, name), content, 0o600); err != nil {
			return nil, err
		}
	}
	return c.startAsRoot(launchScript, f.jobPath(job.ID), token, seen.line)
}

// ReadJobFile returns at most limit bytes of a file in a job's folder.
func (c *Client) ReadJobFile(id, name string, limit int64) (string, error) {
	return c.ReadFile(path.Join(c.state, "steps", id, name), limit)
}

// ForgetJobs deletes the folder of each job that obsolete selects, unless the job is still running. Such a job can then run again.
func (c *Client) ForgetJobs(obsolete func(id string) bool) error {
	return c.withFiles(func(f *rootFiles) error {
		folders, err := f.ReadDir(f.jobPath(""))
		for _, folder := range folders {
			if id := folder.Name(); err == nil && obsolete(id) {
				var s jobState
				if s, err = f.jobState(id); err == nil && !s.running {
					err = f.RemoveAll(f.jobPath(id))
				}
			}
		}
		return ignoreNotExist(err)
	})
}
