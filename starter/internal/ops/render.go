package ops

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/registry"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates"
	"github.com/drover-vm/drover/templates/role"
)

// File is one file that a machine or a network is made from.
type File struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

// offlineStack is a stack as it would be on an empty hypervisor.
type offlineStack struct {
	*live.Stack
	desired plan.Desired
}

// planOffline plans a stack without contacting a hypervisor.
func planOffline(s *stack.Stack, previewer provider.Previewer) (offlineStack, error) {
	desired, err := desiredState(s, seal.NewKey())
	if err != nil {
		return offlineStack{}, err
	}
	desired.Texts = desired.Stack.WithPlaceholders(desired.Texts)
	empty := previewer.EmptySurvey(desired.Stack)
	rec, err := plan.Offline(desired, empty)
	return offlineStack{live.Offline(rec, empty.Capabilities), desired}, err
}

// machine returns the record's i-th machine, and what the stack file asks of it.
func (s offlineStack) machine(i int) (*record.Machine, live.Wanted) {
	want := s.desired.Stack
	return &s.Record.Machines[i], live.Wanted{Stack: want, Profile: want.ProfileOf(want.Machines[i]), Texts: s.desired.Texts}
}

// Render returns the files that a stack is made from, without contacting a hypervisor.
func Render(s *stack.Stack, showSecrets bool) ([]File, error) {
	platform := registry.For(spec.Locate(s).Target)
	offline, err := planOffline(s, platform)
	if err != nil {
		return nil, err
	}
	if !showSecrets {
		offline.desired.Texts = offline.desired.Texts.Masked()
	}
	files := []File{}
	for _, network := range offline.Record.Networks {
		if network.Borrowed() {
			continue
		}
		own, err := platform.NetworkFiles(offline.Record, &network)
		if err != nil {
			return nil, err
		}
		files = append(files, filesIn("", own)...)
	}
	for i := range offline.Record.Machines {
		m, want := offline.machine(i)
		own, err := renderMachine(platform, offline.Stack, m, want)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", m.Hostname, err)
		}
		files = append(files, own...)
	}
	return files, nil
}

func filesIn(folder string, parts []provider.File) (files []File) {
	for _, part := range parts {
		files = append(files, File{Path: path.Join(folder, part.Name), Content: string(part.Content)})
	}
	return files
}

func renderMachine(previewer provider.Previewer, s *live.Stack, m *record.Machine, want live.Wanted) ([]File, error) {
	source := s.ForGuest(m, want)
	// Anyone can derive the placeholder keys. Mask them, so that a machine made from these files would not accept them.
	source.HostKey.Private, source.LoginKey = seal.Mask, "ssh-ed25519 "+seal.Mask
	seed, seedErr := templates.Boot(source)
	services, servicesErr := templates.Services(source)
	own, domainErr := previewer.MachineFiles(s.ForProvider(m, want), seed)
	files := filesIn(m.Hostname, own)
	sent, sentErr := provisioning(source)
	for _, f := range sent {
		files = append(files, File{Path: path.Join(m.Hostname, "provision", f.Path), Content: f.Content})
	}
	for _, service := range services {
		if service.Parts == nil {
			files = append(files, File{Path: path.Join(m.Hostname, service.Name+path.Ext(service.Path)), Content: string(service.Content)})
		}
		files = append(files, filesIn(path.Join(m.Hostname, service.Name), service.Parts)...)
	}
	return files, errors.Join(cmp.Or(seedErr, sentErr), servicesErr, domainErr)
}

// provisioning returns what a new machine gets over SSH.
func provisioning(m templates.Machine) ([]role.File, error) {
	if !m.Self.BareSeed {
		return nil, nil
	}
	wanted := plan.Want(plan.Sources{Texts: m.Texts}, m.Profile)
	var items []templates.Item
	for _, item := range wanted.Pending(record.Applied{}) {
		items = append(items, item.Item)
	}
	return templates.Provisioning(m, slices.DeleteFunc(items, func(item templates.Item) bool { return item.Key == templates.KeysKey }))
}
