package ops

import (
	"context"
	"encoding/json"
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/progress"
)

// The files and folders at the top of a report.
const (
	SummaryFile                = "report.json"
	statusFile, historyFile    = "status.json", "history.json"
	runsFolder, machinesFolder = "runs", "machines"
)

// ReportEntries lists the names that a report may create in its folder.
var ReportEntries = []string{SummaryFile, statusFile, historyFile, runsFolder, machinesFolder}

// detailedRuns is how many of the latest runs have their steps in a report.
const detailedRuns = 5

// ReportOptions say how to gather a report.
type ReportOptions struct {
	// Timeout limits each of the three parts: the machines, the history, and the outputs that no run has read.
	Timeout time.Duration
	// IncludeUnmasked keeps the logs that may have secrets which Drover does not know.
	IncludeUnmasked bool
	Report          func(Event)
}

// Report is the evidence about a stack, with secrets masked.
type Report struct {
	Stack   string
	Files   []File
	Missing []Gap
}

// Gap is something that a report lacks.
type Gap struct {
	// Machine is empty if the gap is about the whole stack.
	Machine string `json:"machine"`
	Item    string `json:"item"`
	Cause   string `json:"cause"`
	Remedy  string `json:"remedy"`
}

func (g Gap) String() string {
	return strings.TrimPrefix(g.Machine+": ", ": ") + "the report has no " + g.Item + ": " + g.Cause
}

// gapFor explains an error of work that ran with ctx.
func gapFor(ctx context.Context, machine, item string, err error) Gap {
	if ctx.Err() != nil && !fault.IsPermanent(err) {
		err = fault.Permanent("the time ran out: %w", err).Try("raise --timeout")
	}
	return Gap{Machine: machine, Item: item, Cause: err.Error(), Remedy: fault.Remedy(err)}
}

// reportBuilder collects a report's parts. It masks them last, when it knows all the secrets that it can find.
type reportBuilder struct {
	Report
	options ReportOptions
	located *stack.Stack
	secrets knownSecrets
	status  *StackStatus
	runs    []PastRun
	// steps has the table of each detailed run.
	steps    []File
	scrubber *seal.Scrubber
}

// GatherReport reads a stack's status, its history and the logs of its machines. It fails only if it finds neither the stack nor a run.
func GatherReport(ctx context.Context, source stack.Options, options ReportOptions) (*Report, error) {
	located, err := stack.Locate(source)
	if err != nil {
		return nil, err
	}
	b := &reportBuilder{Report: Report{Stack: located.Name, Missing: []Gap{}}, options: options, located: located}
	b.secrets.addFile(source)
	limited, cancel := context.WithTimeout(ctx, options.Timeout)
	defer cancel()
	err = WithExisting(limited, source, func(s Existing) error {
		// The machines come before the history: an engine that starts continues its runs, and one of those may remove the stack.
		machines := b.readStack(limited, s)
		b.readHistory(ctx)
		again, cancel := context.WithTimeout(ctx, options.Timeout)
		defer cancel()
		b.secrets.addDeferred(again, s, machines)
		b.scrubber = b.secrets.scrubber()
		check := b.secrets.checkAgainst(s, machines)
		for _, e := range machines {
			b.addMachine(e, check)
		}
		return ctx.Err()
	})
	if err != nil && ctx.Err() == nil {
		b.Missing = append(b.Missing, gapFor(limited, "", "status and machines", err))
		if b.readHistory(ctx); len(b.runs) > 0 {
			b.scrubber, err = b.secrets.scrubber(), nil
		}
	}
	if err != nil {
		return nil, err
	}
	return &b.Report, b.addStackFiles()
}

func (b *reportBuilder) readStack(ctx context.Context, s Existing) (machines []*evidence) {
	var both sync.WaitGroup
	both.Go(func() { machines = s.gather(ctx) })
	if status, err := statusOf(ctx, s.Provider, s.Record); err != nil {
		b.Missing = append(b.Missing, gapFor(ctx, "", statusFile, err))
	} else {
		b.status = &status
	}
	both.Wait()
	return machines
}

// readHistory reads the stack's runs, which also have its secrets.
func (b *reportBuilder) readHistory(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, b.options.Timeout)
	defer cancel()
	err := withHistory(ctx, b.options.Report, func(c connection) (err error) {
		b.runs, err = c.pastRuns(ctx, spec.Locate(b.located), HistoryOptions{})
		b.secrets.addRuns(b.runs, c.SealKey)
		for _, run := range b.runs[:min(len(b.runs), detailedRuns)] {
			if err != nil {
				break
			}
			var steps []progress.PastStep
			steps, err = progress.Steps(ctx, c.Client, run.Workflow, run.ID)
			name := run.Started.UTC().Format("20060102-150405") + "-" + run.ID + ".txt"
			b.steps = append(b.steps, File{Path: path.Join(runsFolder, name), Content: stepTable(run, steps)})
		}
		return err
	})
	if err == nil && len(b.runs) == 0 {
		err = errors.New("the Temporal server of this user has no run of the stack")
	}
	if err != nil {
		item := "history"
		if len(b.runs) > 0 {
			item = "complete history"
		}
		b.Missing = append(b.Missing, gapFor(ctx, "", item, err))
	}
}

// addMachine adds a machine's files. It leaves out the logs that it cannot mask.
func (b *reportBuilder) addMachine(e *evidence, check secretCheck) {
	folder := path.Join(machinesFolder, e.Hostname)
	b.Missing = append(b.Missing, e.gaps...)
	if e.definition.Name != "" {
		b.addText(path.Join(folder, e.definition.Name), string(e.definition.Content))
	}
	addLogs := func(logs []File, unsafe error) {
		var names []string
		for _, log := range logs {
			if unsafe == nil || b.options.IncludeUnmasked || log.Content == "" {
				b.addText(path.Join(folder, log.Path), log.Content)
			} else {
				names = append(names, log.Path)
			}
		}
		if len(names) > 0 {
			b.Missing = append(b.Missing, Gap{Machine: e.Hostname, Item: strings.Join(names, ", "), Cause: unsafe.Error(), Remedy: fault.Remedy(unsafe)})
		}
	}
	if e.progress == nil {
		addLogs(e.logs, fault.Permanent("Drover cannot tell which secrets it has, because it could not read the machine's progress").Try(unmaskedRemedy))
	} else {
		addLogs(e.logs, check.verify(e.Machine, e.Inputs, *e.progress))
	}
	if was := e.previous; was != nil {
		addLogs([]File{{Path: previousFile, Content: string(was.Console)}}, check.verify(e.Machine, was.Inputs, was.Progress))
	}
}

// carriageReturn matches the end of a console's line, and the start of a line that is redrawn.
var carriageReturn = regexp.MustCompile(`\r+\n?`)

func (b *reportBuilder) scrub(text string) string {
	return b.scrubber.Scrub(plainText(carriageReturn.ReplaceAllString(text, "\n")))
}

func (b *reportBuilder) addText(name, text string) {
	b.Files = append(b.Files, File{Path: name, Content: b.scrub(text)})
}

// addStackFiles adds the status and the history, and masks the gaps. In JSON, only the free text is masked, so that it stays valid.
func (b *reportBuilder) addStackFiles() error {
	var errs []error
	mask := func(texts ...*string) {
		for _, text := range texts {
			*text = b.scrub(*text)
		}
	}
	addJSON := func(name string, encoded []byte, err error) {
		b.Files, errs = append(b.Files, File{Path: name, Content: string(encoded) + "\n"}), append(errs, err)
	}
	for i := range b.Missing {
		mask(&b.Missing[i].Cause, &b.Missing[i].Remedy)
	}
	if b.status != nil {
		for i := range b.status.Machines {
			mask(&b.status.Machines[i].Failure)
		}
		encoded, err := json.MarshalIndent(b.status, "", "  ")
		addJSON(statusFile, encoded, err)
	}
	if len(b.runs) > 0 {
		for _, run := range b.runs {
			for i := range run.Failures {
				mask(&run.Failures[i].Cause, &run.Failures[i].Remedy)
			}
		}
		encoded, err := json.MarshalIndent(b.runs, "", "  ")
		addJSON(historyFile, encoded, err)
	}
	for _, file := range b.steps {
		b.addText(file.Path, file.Content)
	}
	slices.SortFunc(b.Files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return errors.Join(errs...)
}
