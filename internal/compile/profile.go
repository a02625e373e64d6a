package compile

import (
	"cmp"
	"net/url"
	"path/filepath"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/spec/field"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/templates/roles"
)

func (c *compiler) profile(s stack.Settings) spec.Profile {
	out := field.Copy[spec.Profile](s)
	out.Image, out.CDROM, out.XML = c.image(s.Image), c.image(s.CDROM), c.Code(s.XML)
	out.Size = spec.Size{CPUs: s.CPUs, Memory: int64(s.Memory), Disk: int64(s.Disk)}
	out.Hardware, out.FirstBoot, out.Readiness = hardware(s), c.firstBoot(s), c.readiness(s)
	out.Roles, out.Bake = roles.Compile(c.Compiler, s.Roles), c.bake(s.Bake)
	out.Deferred = c.TakeDeferred()
	if c.Stack.OpenStack != nil {
		addServer(&out, s.OpenStack)
	}
	return out
}

func (c *compiler) image(i stack.Image) spec.Image {
	if i.Existing != "" {
		return spec.Image{Label: i.Existing, Existing: i.Existing}
	}
	out := spec.Image{Label: i.Written, Source: c.Code(i.Source), Local: filepath.IsAbs(i.Source), SHA256: i.SHA256}
	if u, err := url.Parse(i.Source); err == nil && u.Host != "" {
		out.Label = (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
	}
	return out
}

func hardware(s stack.Settings) spec.Hardware {
	out := field.Copy[spec.Hardware](s)
	for _, name := range sortedKeys(s.Disks) {
		disk := field.Copy[spec.Disk](s.Disks[name])
		disk.Name, disk.Size = name, int64(s.Disks[name].Size)
		out.Disks = append(out.Disks, disk)
	}
	for _, path := range sortedKeys(s.Mounts) {
		share := field.Copy[spec.Share](s.Mounts[path])
		share.Path = path
		out.Shares = append(out.Shares, share)
	}
	return out
}

func (c *compiler) firstBoot(s stack.Settings) spec.FirstBoot {
	if s.Guest == stack.NoGuest {
		return spec.FirstBoot{Guest: s.Guest, Addressing: s.Addressing}
	}
	out := field.Copy[spec.FirstBoot](s)
	out.Password, out.OwnKeys = c.Secret(s.Password), s.AuthorizedKeys == nil
	out.NetworkConfig, out.Ignition = c.Code(s.NetworkConfig.Text), c.Code(s.Ignition.Text)
	for i, part := range s.CloudInit {
		out.CloudInit = append(out.CloudInit, c.Code(part.Text))
		if part.Exact != "" {
			out.ExactCloudInit = append(out.ExactCloudInit, spec.ExactText{Index: i, Text: c.Code(part.Exact)})
		}
	}
	if len(s.Env) > 0 {
		out.Env = map[string]seal.Ref{}
	}
	for name, value := range s.Env {
		out.Env[name] = c.SecretContent(value)
	}
	for _, path := range sortedKeys(s.Mounts) {
		mount := field.Copy[spec.Mount](s.Mounts[path])
		mount.Path = path
		out.Mounts = append(out.Mounts, mount)
	}
	out.Files, out.LocalPackages = c.files(s.Files), c.localFiles(s.LocalPackages)
	out.Run, out.RunOrigins = c.commands(s.Run)
	return out
}

func (c *compiler) bake(in stack.Bake) *spec.Bake {
	if in.Steps() == 0 {
		return nil
	}
	out := field.Copy[spec.Bake](in)
	out.Steps = spec.BakeSteps{Packages: in.Packages, LocalPackages: c.localFiles(in.LocalPackages), Files: c.files(in.Files)}
	out.Steps.Run, out.RunOrigins = c.commands(in.Run)
	return &out
}

func (c *compiler) files(all map[string]stack.File) (files []spec.File) {
	for _, path := range sortedKeys(all) {
		in := all[path]
		file := field.Copy[spec.File](in)
		file.Path, file.Content, file.Mode = path, c.SecretContent(in.Content), uint32(in.Mode)
		if in.Streamed {
			file.Content = c.Local(in.Source)
		}
		files = append(files, file)
	}
	return files
}

func (c *compiler) commands(run []stack.Command) (refs []seal.Ref, origins []string) {
	for _, command := range run {
		refs, origins = append(refs, cmp.Or(c.Local(command.Streamed), c.Code(command.Text))), append(origins, command.Origin)
	}
	return refs, origins
}

func (c *compiler) localFiles(paths []string) (refs []seal.Ref) {
	for _, path := range paths {
		refs = append(refs, c.Local(path))
	}
	return refs
}

func (c *compiler) readiness(s stack.Settings) spec.Readiness {
	out := field.Copy[spec.Readiness](s)
	for _, name := range sortedKeys(s.Probes) {
		in := s.Probes[name]
		probe := field.Copy[spec.Probe](in)
		probe.Name, probe.Path, probe.TLS, probe.Command = name, c.Code(in.HTTP+in.HTTPS), in.HTTPS != "", c.Code(in.Command)
		probe.Status = in.Status
		out.Probes = append(out.Probes, probe)
	}
	return out
}
