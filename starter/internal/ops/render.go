package ops

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/cluster"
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
	empty := cluster.EmptySurvey(desired.Stack, previewer.EmptySurvey)
	rec, err := plan.Offline(desired, empty)
	return offlineStack{live.Offline(rec, empty.Capabilities), desired}, err
}

// offlineMachine is a machine of an offlineStack, with what the stack file asks of it.
type offlineMachine struct {
	*record.Machine
	want live.Wanted
}

// onItsHost returns the machine as the provider of its own hypervisor gets it.
func (m offlineMachine) onItsHost(s *live.Stack) provider.Machine {
	placed := s.ForProvider(m.Machine, m.want)
	if host := m.Host(); host != "" {
		placed.Machine, placed.Record = m.At(""), s.Record.On(host)
	}
	return placed
}

// machines returns every machine, in the stack's order.
func (s offlineStack) machines() []offlineMachine {
	want := s.desired.Stack
	all := make([]offlineMachine, len(s.Record.Machines))
	for i := range all {
		all[i] = offlineMachine{&s.Record.Machines[i], live.Wanted{Stack: want, Profile: want.ProfileOf(want.Machines[i]), Texts: s.desired.Texts}}
	}
	return all
}

// choose returns the machines that the names select, or every machine if there are no names.
func (s offlineStack) choose(names []string) ([]offlineMachine, error) {
	if len(names) == 0 {
		return s.machines(), nil
	}
	named, err := Existing{Stack: s.Stack}.machinesNamed(names)
	if err != nil {
		return nil, err
	}
	if len(named) == 0 {
		return nil, fault.Permanent("there is no machine in %s", strings.Join(names, " or ")).Try("`drover render` with no name shows the whole stack")
	}
	return slices.DeleteFunc(s.machines(), func(m offlineMachine) bool { return !slices.Contains(named, m.Machine) }), nil
}

// noPeerVariables is for a build that only looks for errors. Those variables cause none, and in a large stack they take most of the time.
const noPeerVariables = ""

// RenderOptions says what Render shows.
type RenderOptions struct {
	// Names are machines, groups or AllMachines. With no names, Render shows the networks, every machine and the gateways.
	Names       []string
	ShowSecrets bool
}

// Render calls write with each file that a stack is made from, without contacting a hypervisor.
// It holds the files of only one machine at a time: each machine lists all its peers, so a large stack has hundreds of megabytes.
func Render(s *stack.Stack, options RenderOptions, write func(File) error) error {
	platform := registry.For(spec.Locate(s).Target)
	offline, err := planOffline(s, platform)
	if err != nil {
		return err
	}
	if !options.ShowSecrets {
		offline.desired.Texts = offline.desired.Texts.Masked()
	}
	machines, err := offline.choose(options.Names)
	if err != nil {
		return err
	}
	if err := tryEachProfile(platform, offline.Stack, machines); err != nil {
		return err
	}
	writeAll := func(files []File, err error) error {
		for i := 0; err == nil && i < len(files); i++ {
			err = write(files[i])
		}
		return err
	}
	if len(options.Names) == 0 {
		if err := writeAll(renderNetworks(platform, offline.Record)); err != nil {
			return err
		}
	}
	peerVariables := templates.PeerVariables(offline.Record)
	for _, m := range machines {
		if err := writeAll(renderMachine(platform, offline.Stack, m, peerVariables)); err != nil {
			return err
		}
	}
	for i := 0; i < len(offline.Record.Gateways) && len(options.Names) == 0; i++ {
		gateway := offlineMachine{&offline.Record.Gateways[i], offline.WantedOfGateways()}
		if err := writeAll(renderMachine(platform, offline.Stack, gateway, noPeerVariables)); err != nil {
			return err
		}
	}
	return nil
}

// tryEachProfile renders one machine of each profile, so that a mistake in the stack file is found before any file is written.
func tryEachProfile(previewer provider.Previewer, s *live.Stack, machines []offlineMachine) error {
	tried := map[*spec.Profile]bool{}
	for _, m := range machines {
		if tried[m.want.Profile] {
			continue
		}
		tried[m.want.Profile] = true
		if _, err := renderMachine(previewer, s, m, noPeerVariables); err != nil {
			return err
		}
	}
	return nil
}

func renderNetworks(previewer provider.Previewer, rec *record.Record) (files []File, err error) {
	for _, network := range rec.Networks {
		if network.Borrowed() {
			continue
		}
		own, err := previewer.NetworkFiles(rec, &network)
		if err != nil {
			return nil, err
		}
		files = append(files, filesIn("", own)...)
	}
	return files, nil
}

func filesIn(folder string, parts []provider.File) (files []File) {
	for _, part := range parts {
		files = append(files, File{Path: path.Join(folder, part.Name), Content: string(part.Content)})
	}
	return files
}

func renderMachine(previewer provider.Previewer, s *live.Stack, m offlineMachine, peerVariables string) ([]File, error) {
	source := s.ForGuest(m.Machine, m.want)
	source.PeerVariables = &peerVariables
	// Anyone can derive the placeholder keys. Mask them, so that a machine made from these files would not accept them.
	source.HostKey.Private, source.LoginKey = seal.Mask, "ssh-ed25519 "+seal.Mask
	seed, seedErr := templates.Boot(source)
	services, servicesErr := templates.Services(source)
	own, domainErr := previewer.MachineFiles(m.onItsHost(s), seed)
	files := filesIn(m.Hostname, own)
	sent, sentErr := provisioning(source)
	for _, f := range sent {
		files = append(files, File{Path: path.Join(m.Hostname, "provision", f.Path), Content: f.Content})
	}
	baked, bakeErr := baking(source)
	for _, f := range baked {
		files = append(files, File{Path: path.Join(m.Hostname, "bake", f.Path), Content: f.Content})
	}
	for _, service := range services {
		if service.Parts == nil {
			files = append(files, File{Path: path.Join(m.Hostname, service.Name+path.Ext(service.Path)), Content: string(service.Content)})
		}
		files = append(files, filesIn(path.Join(m.Hostname, service.Name), service.Parts)...)
	}
	if err := errors.Join(cmp.Or(seedErr, sentErr), bakeErr, servicesErr, domainErr); err != nil {
		return nil, fmt.Errorf("%s: %w", m.Hostname, err)
	}
	return files, nil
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

// baking returns the files and steps of a machine's layer.
func baking(m templates.Machine) ([]role.File, error) {
	if m.Profile.Bake == nil {
		return nil, nil
	}
	m.Profile, m.Self, m.PeerVariables = &spec.Profile{FirstBoot: m.Profile.Bake.FirstBoot()}, new(*m.Self), new(noPeerVariables)
	m.Profile.FirstBoot.Guest, m.Self.BareSeed = stack.CloudInit, true
	files, err := provisioning(m)
	return slices.DeleteFunc(files, func(f role.File) bool { return f.Path == "files"+stack.EnvPath }), err // The layer does not keep it.
}
