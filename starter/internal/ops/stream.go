package ops

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/drover-vm/drover/activities"
	"github.com/drover-vm/drover/internal/clock"
	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/starter/internal/progress"
	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/workflows"
)

const (
	streamInterval = 300 * time.Millisecond
	// reconnectPause is long enough that sshd does not lock this host out for failed logins.
	reconnectPause = 6 * time.Second
	// streamChunk is the most that is read of a log at a time. It also limits the length of a line.
	streamChunk = 1 << 20
)

// streams shows what the steps of provisioning print. That can hold secrets, so it is read from the guests, and never enters the history.
type streams struct {
	*operation
	ctx      context.Context
	cancel   context.CancelFunc
	provider func() (*provider.Provider, error)
	stack    func() (*live.Stack, error)
	// builders maps the row of each bake that the plan has to its change, which names the builder and its host.
	builders map[string]plan.Change
	running  sync.WaitGroup
	// ends has a function for each machine that is streamed. It tells the stream to read what is left, and to stop.
	ends map[string]context.CancelFunc
}

func (o *operation) newStreams(ctx context.Context) *streams {
	s := &streams{operation: o, ends: map[string]context.CancelFunc{}, builders: map[string]plan.Change{}}
	s.ctx, s.cancel = context.WithCancel(ctx)
	s.provider = sync.OnceValues(func() (*provider.Provider, error) {
		p, err := openStack(s.ctx, o.stack.Name, o.stack.Target)
		if err == nil {
			context.AfterFunc(s.ctx, func() { p.Close() })
		}
		return p, err
	})
	s.stack = sync.OnceValues(func() (*live.Stack, error) { return s.load("", o.stack.Name) })
	return s
}

func (s *streams) load(host, name string) (*live.Stack, error) {
	p, err := s.provider()
	if err == nil {
		p, err = p.On(host)
	}
	if err != nil {
		return nil, err
	}
	return live.LoadStored(s.ctx, p, name)
}

// expect notes the builders of a plan's bakes.
func (s *streams) expect(p *plan.Plan) {
	for _, c := range p.Changes {
		if c.Kind == plan.Layer {
			s.builders[activities.BakePrefix+c.Name] = c
		}
	}
}

// follow starts and ends a machine's stream, as its row changes. Provisioning always starts with the step `env`.
func (s *streams) follow(row progress.Row) {
	switch end := s.ends[row.Name]; {
	case end == nil && row.Step == templates.EnvKey && s.options.ShowOutput:
		provisioning, end := context.WithCancel(s.ctx)
		s.ends[row.Name] = end
		load, hostname := s.stack, row.Name
		if builder := s.builders[row.Name]; strings.HasPrefix(row.Name, activities.BakePrefix) {
			load, hostname = func() (*live.Stack, error) { return s.load(builder.Host, builder.ID) }, plan.BuilderGroup
		}
		s.running.Go(func() {
			if err := s.stream(provisioning, row.Name, load, hostname); err != nil && s.ctx.Err() == nil {
				s.warn("the output of " + row.Name + " may be incomplete: " + err.Error())
			}
		})
	case end != nil && (row.State > progress.Running || row.Step == workflows.CleanStep):
		end()
	}
}

// close waits until each stream has shown what is left.
func (s *streams) close() {
	for _, end := range s.ends {
		end()
	}
	defer time.AfterFunc(logTimeout, s.cancel).Stop()
	s.running.Wait()
	s.cancel()
}

// stream shows a machine's output until provisioning ends. It connects again if the guest reboots.
func (s *streams) stream(provisioning context.Context, row string, load func() (*live.Stack, error), hostname string) error {
	current, err := load()
	if err != nil {
		return err
	}
	m, err := current.Machine(hostname)
	if err != nil {
		return err
	}
	reader := logReader{token: s.token, redactor: current.Redactor(s.ctx, m, live.Wanted{Stack: s.operation.stack, Texts: s.texts})}
	reader.show = func(step, line string) {
		s.emit(Event{Kind: Printed, Step: progress.Row{Name: row, Step: step}, Text: line})
	}
	for {
		last := provisioning.Err() != nil
		client, err := current.Login(s.ctx, m)
		if err == nil {
			err = reader.follow(provisioning, client)
			client.Close()
		}
		if err == nil || last {
			return err
		}
		_ = clock.Sleep(provisioning, reconnectPause)
	}
}

// logReader reads the logs of one run's jobs, one after the other.
type logReader struct {
	token    string
	redactor *strings.Replacer
	show     func(step, line string)
	// job counts the jobs that have been read to their end, and offset the bytes that have been shown of the next.
	job    int
	offset int64
}

func (r *logReader) follow(provisioning context.Context, client *guest.Client) error {
	for {
		last := provisioning.Err() != nil
		jobs, err := client.Journal(r.token)
		for ; err == nil && r.job < len(jobs); r.job, r.offset = r.job+1, 0 {
			ended := last || r.job < len(jobs)-1
			if err = r.read(client, jobs[r.job], ended); err != nil || !ended {
				break
			}
		}
		if err != nil || last {
			return err
		}
		_ = clock.Sleep(provisioning, streamInterval)
	}
}

// read shows the new lines of a job's log. It holds back half a line, since that could end in half a secret, which would not be masked.
func (r *logReader) read(client *guest.Client, job guest.JournalEntry, ended bool) error {
	for {
		text, err := client.JobLog(job.ID, r.offset, streamChunk)
		full := len(text) == streamChunk
		if end := strings.LastIndexByte(text, '\n') + 1; full && end > 0 || !full && !ended {
			text = text[:end]
		}
		r.offset += int64(len(text))
		for _, line := range logLinesOf(text, r.redactor) {
			r.show(job.Name, line)
		}
		if err != nil || !full {
			return err
		}
	}
}

// logLinesOf returns the lines of a guest's output that are not empty, with secrets masked. Of a line that was redrawn, it keeps the last version.
func logLinesOf(text string, redactor *strings.Replacer) (lines []string) {
	for line := range strings.Lines(text) {
		line = strings.TrimRight(line, "\r\n")
		if line = cleanLog(line[strings.LastIndexByte(line, '\r')+1:], redactor); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}
