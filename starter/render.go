package starter

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates"
)

type rendered struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func renderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render",
		Short: "Show what each machine would get, offline",
		Long: "Show what each machine would get: user-data or Ignition, service configurations and XML.\n" +
			"It asks no hypervisor, so keys, UUIDs, paths, and the MACs and subnets that the file leaves open, are stand-ins.",
		Args: cobra.NoArgs,
	}
	flags, asJSON := addStackFlags(cmd), addJSONFlag(cmd)
	out := cmd.Flags().String("out", "", "write the files under `DIR`")
	showSecrets := cmd.Flags().Bool("show-secrets", false, "do not mask secrets and file contents")
	cmd.MarkFlagsMutuallyExclusive("out", "json")
	cmd.RunE = func(*cobra.Command, []string) error {
		s, err := stack.Load(flags.Options)
		if err != nil {
			return err
		}
		warnMissing(s)
		files, err := render(s, *showSecrets)
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(files)
		case *out != "":
			return writeRendered(*out, files)
		}
		for _, file := range files {
			fmt.Printf("==> %s <==\n%s\n\n", file.Path, strings.TrimSuffix(file.Content, "\n"))
		}
		return nil
	}
	return cmd
}

func render(s *stack.Stack, showSecrets bool) ([]rendered, error) {
	desire, err := desireOf(s, seal.NewKey())
	if err != nil {
		return nil, err
	}
	rec, err := plan.Offline(desire)
	if err != nil {
		return nil, err
	}
	texts := desire.Texts
	if !showSecrets {
		texts = texts.Masked()
	}
	files := []rendered{}
	for _, network := range rec.Networks {
		if !network.Borrowed() && s.OpenStack == nil {
			text, err := libvirt.NetworkXML(rec, &network)
			if err != nil {
				return nil, err
			}
			files = append(files, rendered{Path: network.Name + ".xml", Content: text})
		}
	}
	for i, m := range desire.Stack.Machines {
		want := live.Wanted{Stack: desire.Stack, Profile: desire.Stack.ProfileOf(m), Texts: texts}
		own, err := renderMachine(&live.Stack{Record: rec}, &rec.Machines[i], want)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", m.Hostname, err)
		}
		files = append(files, own...)
	}
	return files, nil
}

func renderMachine(s *live.Stack, m *record.Machine, want live.Wanted) ([]rendered, error) {
	source := s.ForGuest(m, want)
	// Anyone can derive the stand-in keys, so these files must not be able to let them in.
	source.HostKey.Private, source.LoginKey = seal.Mask, "ssh-ed25519 "+seal.Mask
	seed, seedErr := templates.Boot(source)
	services, servicesErr := templates.Services(source)
	var files []rendered
	var domainErr error
	if m.Server == nil {
		domain := rendered{Path: path.Join(m.Hostname, "domain.xml")}
		domain.Content, domainErr = libvirt.DomainXML(s.ForProvider(m, want), libvirt.Placement{
			Accelerated: true, Path: func(v record.Volume) string { return path.Join("/var/lib/libvirt/images", v.Name) },
		})
		files = append(files, domain)
	} else {
		seed = slices.DeleteFunc(seed, func(file provider.File) bool { return file.Name == "meta-data" }) // Nova writes its own
	}
	for _, file := range seed {
		files = append(files, rendered{Path: path.Join(m.Hostname, file.Name), Content: string(file.Content)})
	}
	for _, service := range services {
		if service.Parts == nil {
			files = append(files, rendered{Path: path.Join(m.Hostname, service.Name+path.Ext(service.Path)), Content: string(service.Content)})
		}
		for _, part := range service.Parts {
			files = append(files, rendered{Path: path.Join(m.Hostname, service.Name, part.Name), Content: string(part.Content)})
		}
	}
	return files, errors.Join(seedErr, servicesErr, domainErr)
}

func writeRendered(dir string, files []rendered) error {
	for _, file := range files {
		name := filepath.Join(dir, file.Path)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(name, []byte(file.Content), 0o600); err != nil {
			return err
		}
	}
	fmt.Fprintf(os.Stderr, "Wrote %s under %s.\n", count(len(files), "file"), dir)
	return nil
}
