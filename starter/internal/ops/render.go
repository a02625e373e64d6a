package ops

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/drover-vm/drover/internal/live"
	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates"
)

// File is one file that a machine or a network is made from.
type File struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

// Render returns the files that a stack is made from, without contacting a hypervisor.
func Render(s *stack.Stack, showSecrets bool) ([]File, error) {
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
	files := []File{}
	for _, network := range rec.Networks {
		if !network.Borrowed() && s.OpenStack == nil {
			text, err := libvirt.NetworkXML(rec, &network)
			if err != nil {
				return nil, err
			}
			files = append(files, File{Path: network.Name + ".xml", Content: text})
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

func renderMachine(s *live.Stack, m *record.Machine, want live.Wanted) ([]File, error) {
	source := s.ForGuest(m, want)
	// Anyone can derive the placeholder keys. Mask them, so that a machine made from these files would not accept them.
	source.HostKey.Private, source.LoginKey = seal.Mask, "ssh-ed25519 "+seal.Mask
	seed, seedErr := templates.Boot(source)
	services, servicesErr := templates.Services(source)
	var files []File
	var domainErr error
	if m.Server == nil {
		domain := File{Path: path.Join(m.Hostname, "domain.xml")}
		domain.Content, domainErr = libvirt.DomainXML(s.ForProvider(m, want), libvirt.Placement{
			Accelerated: true, Path: func(v record.Volume) string { return path.Join("/var/lib/libvirt/images", v.Name) },
		})
		files = append(files, domain)
	} else {
		seed = slices.DeleteFunc(seed, func(file provider.File) bool { return file.Name == "meta-data" }) // Nova writes its own
	}
	for _, file := range seed {
		files = append(files, File{Path: path.Join(m.Hostname, file.Name), Content: string(file.Content)})
	}
	for _, service := range services {
		if service.Parts == nil {
			files = append(files, File{Path: path.Join(m.Hostname, service.Name+path.Ext(service.Path)), Content: string(service.Content)})
		}
		for _, part := range service.Parts {
			files = append(files, File{Path: path.Join(m.Hostname, service.Name, part.Name), Content: string(part.Content)})
		}
	}
	return files, errors.Join(seedErr, servicesErr, domainErr)
}
