package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/starter/internal/display"
	"github.com/drover-vm/drover/starter/internal/ops"
)

// reportSummary is the result of `drover report`. The report has a copy.
type reportSummary struct {
	Stack   string    `json:"stack"`
	Created time.Time `json:"created"`
	Version string    `json:"version"`
	Folder  string    `json:"folder"`
	// Files are relative to Folder.
	Files   []string  `json:"files"`
	Missing []ops.Gap `json:"missing"`
}

func (a *app) reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report --out DIR",
		Short: "Save every machine's logs and state, with secrets masked",
		Long: "Save the stack's status and history, and each machine's console log, cloud-init logs, journal, provisioning output and definition.\n" +
			"Secrets are masked. If Drover cannot tell what a machine's secrets are, it leaves out that machine's logs.\n" +
			"It warns about everything that it could not get, and still succeeds. It overwrites no file.",
		Example: "  drover report --out report\n  drover report --name shop --out artifacts/shop --json",
		Args:    noArguments,
	}
	source, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	var options ops.ReportOptions
	out := cmd.Flags().String("out", "", "write the report under `DIR`")
	_ = cmd.MarkFlagDirname("out") // the flag exists
	cmd.Flags().DurationVar(&options.Timeout, "timeout", 2*time.Minute, "how long to wait for the machines, and then for the history")
	cmd.Flags().BoolVar(&options.IncludeUnmasked, "include-unmasked", false, "also save the logs that may have secrets which Drover does not know")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if options.Timeout <= 0 {
			return fault.Permanent("--timeout leaves no time to read anything").Try("use a longer one, such as --timeout 30s")
		}
		if err := checkReportFolder(*out); err != nil {
			return err
		}
		options.Report = display.Lines(a.Err)
		report, err := ops.GatherReport(cmd.Context(), *source, options)
		if err != nil {
			return err
		}
		summary, err := writeReport(*out, report)
		if err != nil {
			return fault.Permanent("write the report: %w", err).Try("give --out a new folder that you can write")
		}
		for _, gap := range report.Missing {
			if display.Warn(a.Err, oneLine(gap.String())); gap.Remedy != "" {
				fmt.Fprintf(a.Err, "  next: %s\n", a.aim(gap.Remedy))
			}
		}
		if *asJSON {
			return a.printJSON(summary)
		}
		fmt.Fprintf(a.Out, "Wrote %s under %s. Start with status.json, which says what has failed.\n", ops.Count(len(summary.Files), "file"), *out)
		return nil
	}
	return cmd
}

// checkReportFolder refuses a folder that has one of a report's names in it. Other files may be there.
func checkReportFolder(dir string) error {
	if dir == "" {
		return fault.Permanent("a report needs a folder").Try("`drover report --out report`")
	}
	for _, name := range ops.ReportEntries {
		switch _, err := os.Lstat(filepath.Join(dir, name)); {
		case err == nil:
			return fault.Permanent("%s already exists, and a report overwrites nothing", filepath.Join(dir, name)).Try("give --out another folder")
		case !errors.Is(err, fs.ErrNotExist):
			return fault.Permanent("%s cannot hold a report: %w", dir, errors.Unwrap(err)).Try("give --out another folder")
		}
	}
	return nil
}

// writeReport writes the summary last, so a report that has one is complete. Only the user can read the files.
func writeReport(dir string, report *ops.Report) (reportSummary, error) {
	summary := reportSummary{Stack: report.Stack, Created: time.Now().UTC(), Version: thisVersion().Version, Folder: dir, Missing: report.Missing}
	for _, file := range report.Files {
		summary.Files = append(summary.Files, file.Path)
	}
	summary.Files = append(summary.Files, ops.SummaryFile)
	encoded, err := json.MarshalIndent(summary, "", "  ")
	if err != nil {
		return summary, err
	}
	for _, file := range append(report.Files, ops.File{Path: ops.SummaryFile, Content: string(encoded) + "\n"}) {
		name, err := filepath.Localize(file.Path)
		if err != nil {
			return summary, fmt.Errorf("%s: %w", file.Path, err)
		}
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return summary, err
		}
		if err := createWithMode(name, []byte(file.Content), 0o600); err != nil {
			return summary, err
		}
	}
	return summary, nil
}
