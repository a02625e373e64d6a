package cli

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version names a build. Go takes Version from the tag or the commit that was built.
type version struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func thisVersion() version {
	build, _ := debug.ReadBuildInfo() // every build of a module has it
	return version{Version: build.Main.Version, Go: build.GoVersion, Platform: runtime.GOOS + "/" + runtime.GOARCH}
}

func (v version) String() string {
	return fmt.Sprintf("drover %s (%s, %s)", v.Version, v.Go, v.Platform)
}

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print Drover's version", Args: noArguments}
	asJSON := addJSONFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		if *asJSON {
			return a.printJSON(thisVersion())
		}
		fmt.Fprintln(a.Out, thisVersion())
		return nil
	}
	return cmd
}
