package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) renderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render [MACHINE|GROUP...]",
		Short: "Show the files that each machine would be made from",
		Long: "Show the files that each machine would be made from: user-data or Ignition, service configurations and XML.\n" +
			"With no argument, it shows every machine and the networks. With names, it shows only those machines.\n" +
			"No hypervisor is contacted, so keys, UUIDs and paths are placeholders. So are the MACs and subnets that the file does not set.",
		Example: "  drover render\n  drover render web-0 db   # one machine and one group\n  drover render --out rendered/",
	}
	source, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	out := cmd.Flags().String("out", "", "write the files under `DIR`")
	showSecrets := cmd.Flags().Bool("show-secrets", false, "do not mask secrets and file contents")
	cmd.MarkFlagsMutuallyExclusive("out", "json")
	cmd.ValidArgsFunction = completeMachinesAndGroups(source)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		s, err := stack.Load(*source)
		if err != nil {
			return err
		}
		a.warnMissing(s)
		options := ops.RenderOptions{Names: args, ShowSecrets: *showSecrets}
		switch {
		case *asJSON:
			return a.renderAsJSON(s, options)
		case *out != "":
			return a.renderToFolder(s, options, *out)
		}
		return ops.Render(s, options, func(file ops.File) error {
			_, err := fmt.Fprintf(a.Out, "==> %s <==\n%s\n\n", file.Path, strings.TrimSuffix(file.Content, "\n"))
			return err
		})
	}
	return cmd
}

// renderAsJSON prints what printJSON would print for the list of all files, but one file at a time.
func (a *app) renderAsJSON(s *stack.Stack, options ops.RenderOptions) error {
	var entry bytes.Buffer
	encoder := json.NewEncoder(&entry)
	encoder.SetIndent("  ", "  ")
	encoder.SetEscapeHTML(false)
	before, end := "[", "[]"
	err := ops.Render(s, options, func(file ops.File) error {
		entry.Reset()
		entry.WriteString(before + "\n  ")
		before, end = ",", "\n]"
		if err := encoder.Encode(file); err != nil {
			return err
		}
		_, err := a.Out.Write(bytes.TrimSuffix(entry.Bytes(), []byte("\n")))
		return err
	})
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(a.Out, end)
	return err
}

func (a *app) renderToFolder(s *stack.Stack, options ops.RenderOptions, dir string) error {
	written := 0
	err := ops.Render(s, options, func(file ops.File) error {
		name := filepath.Join(dir, file.Path)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return err
		}
		written++
		return os.WriteFile(name, []byte(file.Content), 0o600)
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(a.Err, "Wrote %s under %s.\n", ops.Count(written, "file"), dir)
	return nil
}
