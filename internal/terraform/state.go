package terraform

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
)

const (
	stateVersion = 4
	// maxStateFile is the size limit in MiB.
	maxStateFile = 64

	domainType    = "libvirt_domain"
	networkType   = "libvirt_network"
	poolType      = "libvirt_pool"
	volumeType    = "libvirt_volume"
	cloudInitType = "libvirt_cloudinit_disk"
	ignitionType  = "libvirt_ignition"
)

// versionMarkers has, for each resource type, an attribute that exists in versions 0.6 to 0.8 of the libvirt provider and not in
// later ones. A state does not record provider versions, so this is how Drover detects them.
var versionMarkers = map[string]string{domainType: "network_interface", networkType: "addresses", volumeType: "base_volume_id"}

// State holds the libvirt resources and the output names of a Terraform state.
type State struct {
	path string
	// domains, networks, volumes and pools are in the order of the state. volumes includes the cloud-init, Ignition and Combustion
	// disks.
	domains, networks, volumes, pools []*instance
	outputs                           []string
}

// instance is one object of a resource.
type instance struct {
	attributes
	module, kind, resource string
	// key is the instance's count or for_each index, as JSON. It is empty if there is none.
	key string
}

// attributes are the attributes that Drover reads. One struct covers all resource types.
type attributes struct {
	ID         string `json:"id"`
	Name       string `json:"name"`
	Pool       string `json:"pool"`
	Source     string `json:"source"`
	UserData   string `json:"user_data"`
	CPUs       int    `json:"vcpu"`
	Memory     int64  `json:"memory"`
	Interfaces []struct {
		MAC       string   `json:"mac"`
		Hostname  string   `json:"hostname"`
		Addresses []string `json:"addresses"`
	} `json:"network_interface"`
	devices
}

// resourceAddress returns the address without the instance's own index, such as module.a[0].libvirt_domain.vm.
func (i *instance) resourceAddress() string {
	return strings.TrimPrefix(i.module+"."+i.kind+"."+i.resource, ".")
}

func (i *instance) address() string {
	if i.key == "" {
		return i.resourceAddress()
	}
	return i.resourceAddress() + "[" + i.key + "]"
}

// volumeKey returns libvirt's key for the volume. The ID of a first-boot disk is "KEY;UUID", and that of any other volume is the
// key.
func (i *instance) volumeKey() string {
	if end := strings.LastIndex(i.ID, ";"); end >= 0 && i.kind != volumeType {
		return i.ID[:end]
	}
	return i.ID
}

// stateFile is version 4 of Terraform's state format.
type stateFile struct {
	Outputs   map[string]json.RawMessage `json:"outputs"`
	Resources []struct {
		Module    string `json:"module"`
		Mode      string `json:"mode"`
		Type      string `json:"type"`
		Name      string `json:"name"`
		Instances []struct {
			Key           json.RawMessage `json:"index_key"`
			SchemaVersion int             `json:"schema_version"`
			Attributes    json.RawMessage `json:"attributes"`
		} `json:"instances"`
	} `json:"resources"`
}

// ReadState reads a state that was written with versions 0.6 to 0.8 of the libvirt provider.
func ReadState(path string) (*State, error) {
	text, err := readText(path, maxStateFile)
	if err != nil {
		return nil, err
	}
	if err := checkVersion(path, text); err != nil {
		return nil, err
	}
	var file stateFile
	if err := json.Unmarshal(text, &file); err != nil {
		return nil, damagedState(path, text, err)
	}
	s := &State{path: path, outputs: slices.Sorted(maps.Keys(file.Outputs))}
	lists := map[string]*[]*instance{
		domainType: &s.domains, networkType: &s.networks, poolType: &s.pools,
		volumeType: &s.volumes, cloudInitType: &s.volumes, ignitionType: &s.volumes, "libvirt_combustion": &s.volumes,
	}
	for _, r := range file.Resources {
		list := lists[r.Type]
		if list == nil || r.Mode != "managed" {
			continue
		}
		for _, stored := range r.Instances {
			i := &instance{module: r.Module, kind: r.Type, resource: r.Name, key: string(stored.Key)}
			if err := i.decode(stored.Attributes, stored.SchemaVersion); err != nil {
				return nil, fault.Permanent("%s: %s was not written by the libvirt provider 0.6 to 0.8: %w", path, i.address(), err).
					Try("Drover reads only those versions, because 0.9 has different attributes; if you upgraded, use a backup of the state from before the upgrade")
			}
			*list = append(*list, i)
		}
	}
	if len(s.domains) == 0 {
		return nil, fault.Permanent("%s has no %s, so there is no machine to adopt", path, domainType).
			Try("if the state is in a backend, fetch it with `terraform state pull`")
	}
	return s, nil
}

func (i *instance) decode(stored json.RawMessage, schemaVersion int) error {
	if schemaVersion != 0 {
		return fmt.Errorf("its schema has version %d", schemaVersion)
	}
	var present map[string]json.RawMessage
	_ = json.Unmarshal(stored, &present) // anything but a map leaves present empty, which fails below
	for _, name := range []string{versionMarkers[i.kind], "id", "name"} {
		if name != "" && present[name] == nil {
			return fmt.Errorf("it has no attribute %s", name)
		}
	}
	if i.kind == poolType { // a pool's `source` is a block, which attributes.Source cannot hold
		return json.Unmarshal(present["name"], &i.Name)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(stored, &i.attributes)); ok {
		return fmt.Errorf("its attribute %s has another type", strings.TrimPrefix(wrong.Field, "devices."))
	}
	return nil
}

func checkVersion(path string, text []byte) error {
	const pull = "`terraform state pull`, from Terraform 0.12 or later or from OpenTofu, prints the state that Drover reads"
	var header struct {
		Version   *int            `json:"version"`
		Encrypted json.RawMessage `json:"encrypted_data"`
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return fault.Permanent("%s is empty", path).Try(pull)
	}
	switch err := json.Unmarshal(text, &header); {
	case err != nil:
		return damagedState(path, text, err)
	case header.Encrypted != nil:
		return fault.Permanent("%s is encrypted", path).Try(pull)
	case header.Version == nil:
		return fault.Permanent("%s has no version, so it is not a state", path).Try(pull)
	case *header.Version != stateVersion:
		return fault.Permanent("%s is a state of version %d, and Drover reads only version %d", path, *header.Version, stateVersion).Try(pull)
	}
	return nil
}

// damagedState turns a JSON error into a message for the user. It never quotes the state, which holds secrets.
func damagedState(path string, text []byte, err error) error {
	const remedy = "give the state as Terraform wrote it; `drover convert` reads variables"
	line := func(offset int64) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fault.Permanent("%s:%d: this is not JSON, or the file is truncated", path, line(syntax.Offset)).Try(remedy)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fault.Permanent("%s:%d: unexpected %s in the state", path, line(wrong.Offset), strings.Fields(wrong.Value)[0]).Try(remedy)
	}
	return err
}

// Addresses lists the resources to remove from the state after an import, in the form that `terraform state rm` takes.
func (s *State) Addresses() []string {
	var all []string
	for _, i := range slices.Concat(s.domains, s.volumes, s.networks, s.pools) {
		all = append(all, i.resourceAddress())
	}
	return slices.Compact(all)
}

func (s *State) dir() string { return filepath.Dir(s.path) }
