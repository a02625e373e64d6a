package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/starter/internal/display"
	"github.com/drover-vm/drover/starter/internal/ops"
)

func (a *app) imagesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "images",
		Short:   "List, prune or export the hypervisor's cached base images and layers",
		Example: "  drover images list\n  drover images prune --dry-run\n  drover images export web -o web.qcow2",
	}
	cmd.AddCommand(a.imagesListCommand(), a.imagesPruneCommand(), a.imagesExportCommand())
	// Without these, a mistyped verb would print the help and succeed.
	cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	return cmd
}

func (a *app) imagesListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the base images and layers, with their size, age and users", Args: noArguments}
	source, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		images, err := ops.Images(cmd.Context(), *source, display.Lines(a.Err))
		if err != nil {
			return err
		}
		if *asJSON {
			return a.printJSON(images)
		}
		a.printImages(images)
		return nil
	}
	return cmd
}

func (a *app) printImages(images []ops.ListedImage) {
	rows := [][]string{{"IMAGE", "HOST", "KIND", "FROM", "SIZE", "AGE", "OWNER", "USED BY"}}
	for _, image := range images {
		kind := image.Kind
		if image.State != "ready" {
			kind += " (" + image.State + ")"
		}
		rows = append(rows, []string{
			image.Name, image.Host, kind, cmp.Or(image.From, "-"), bytesText(image.Bytes), age(image.Created), cmp.Or(image.Owner, "-"), cmp.Or(strings.Join(image.UsedBy, ", "), "-"),
		})
	}
	display.Table(a.Out, display.OptionalColumn(rows, "HOST"))
}

func (a *app) imagesPruneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Remove your cached images and layers that nothing uses",
		Long: "Remove your cached base images and layers that no stack, layer, volume or machine uses, and what a killed bake has left.\n" +
			"It is safe while other commands run. The next `up` that needs a removed image uploads or bakes it again.",
		Args: noArguments,
	}
	source, asJSON, options := addStackFlags(cmd), addJSONFlag(cmd), ops.PruneOptions{}
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "only show what would be removed")
	cmd.Flags().BoolVar(&options.All, "all", false, "also remove the unused images of other owners, after asking")
	cmd.Flags().BoolVarP(&options.AllowAll, "yes", "y", false, "do not ask, if --all finds images of other owners")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options.Ask, options.Report = a.ask, display.Lines(a.Err)
		pruned, err := ops.Prune(cmd.Context(), *source, options)
		if err != nil {
			return err
		}
		if *asJSON {
			return a.printJSON(pruned)
		}
		a.printPruned(pruned, map[bool]string{false: "Removed", true: "Would remove"}[options.DryRun])
		return nil
	}
	return cmd
}

func (a *app) printPruned(pruned ops.Pruned, verb string) {
	for _, name := range pruned.Builders {
		fmt.Fprintf(a.Out, "%s stack %s, which a bake that did not finish has left.\n", verb, name)
	}
	if len(pruned.Images) == 0 {
		fmt.Fprintln(a.Out, "There is no unused image to remove.")
		return
	}
	var total int64
	for _, image := range pruned.Images {
		total += image.Bytes
	}
	a.printImages(pruned.Images)
	fmt.Fprintf(a.Out, "\n%s %s, with %s.\n", verb, ops.Count(len(pruned.Images), "image"), bytesText(total))
}
