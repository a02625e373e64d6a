package cli

import (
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
		Use:   "render",
		Short: "Show the files that each machine would be made from",
		Long: "Show the files that each machine would be made from: user-data or Ignition, service configurations and XML.\n" +
			"No hypervisor is contacted, so keys, UUIDs and paths are placeholders. So are the MACs and subnets that the file does not set.",
		Example: "  drover render\n  drover render --out rendered/",
		Args:    noArguments,
	}
	source, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	out := cmd.Flags().String("out", "", "write the files under `DIR`")
	showSecrets := cmd.Flags().Bool("show-secrets", false, "do not mask secrets and file contents")
	cmd.MarkFlagsMutuallyExclusive("out", "json")
	cmd.RunE = func(*cobra.Command, []string) error {
		s, err := stack.Load(*source)
		if err != nil {
			return err
		}
		a.warnMissing(s)
		files, err := ops.Render(s, *showSecrets)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return a.printJSON(files)
		case *out != "":
			return a.writeRendered(*out, files)
		}
		for _, file := range files {
			fmt.Fprintf(a.Out, "==> %s <==\n%s\n\n", file.Path, strings.TrimSuffix(file.Content, "\n"))
		}
		return nil
	}
	return cmd
}

func (a *app) writeRendered(dir string, files []ops.File) error {
	for _, file := range files {
		name := filepath.Join(dir, file.Path)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(name, []byte(file.Content), 0o600); err != nil {
			return err
		}
	}
	fmt.Fprintf(a.Err, "Wrote %s under %s.\n", ops.Count(len(files), "file"), dir)
	return nil
}
