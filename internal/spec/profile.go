package spec

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/stack"
)

// Profile is the settings that machines can share. Package field explains the tags `cost` and `key`.
type Profile struct {
	Image     Image     `json:"image,omitzero" cost:"first-boot" key:"image"`
	CDROM     Image     `json:"cdrom,omitzero" cost:"first-boot" key:"cdrom"`
	Size      Size      `json:"size"`
	Hardware  Hardware  `json:"hardware"`
	FirstBoot FirstBoot `json:"firstBoot"`
	Roles     Roles     `json:"roles,omitzero"`
	Readiness Readiness `json:"readiness" cost:"none"`
	// XML is the user's addition to libvirt's domain XML.
	XML      seal.Ref       `json:"xml,omitempty" cost:"first-boot" key:"xml"`
	OnChange stack.OnChange `json:"onChange" cost:"none"`
	// Deferred lists the profile's secrets that are known only during a run. See DeferredRef.
	Deferred []seal.Ref `json:"deferred,omitempty" cost:"none"`
	// Bake is nil if the machines start from Image itself.
	Bake *Bake `json:"bake,omitempty"`
	// Server is set on OpenStack.
	Server *Server `json:"server,omitempty"`
}

// Image is a disk image or an ISO. The zero Image means that there is none.
type Image struct {
	// Label is the source as the stack file gives it, without any credentials or query.
	Label string `json:"label,omitempty"`
	// Source is an absolute path, a URL or a catalog name. It is sealed, since a URL can hold a password.
	Source seal.Ref `json:"source,omitempty"`
	// Local says that Source is a path.
	Local    bool   `json:"local,omitempty"`
	SHA256   string `json:"sha256,omitempty"`
	Existing string `json:"existing,omitempty"`
}

// Size is the machine's CPUs, memory and root disk. Memory and Disk are in bytes.
type Size struct {
	CPUs   int   `json:"cpus" cost:"restart"`
	Memory int64 `json:"memory" cost:"restart"`
	// Disk is 0 if the root disk takes its size from the image.
	Disk int64 `json:"disk,omitempty" cost:"restart"`
}

// Hardware is the virtual machine's devices and firmware.
type Hardware struct {
	// Disks are sorted by name.
	Disks     []Disk             `json:"disks,omitempty"`
	Boot      []stack.BootDevice `json:"boot,omitempty" cost:"first-boot" key:"boot"`
	Firmware  stack.Firmware     `json:"firmware" cost:"first-boot" key:"firmware"`
	TPM       bool               `json:"tpm,omitempty" cost:"first-boot" key:"tpm"`
	VNC       netip.Addr         `json:"vnc,omitzero" cost:"restart"`
	Autostart bool               `json:"autostart,omitempty" cost:"live"`
	// Shares has the hypervisor's part of each of FirstBoot.Mounts.
	Shares []Share `json:"shares,omitempty" cost:"restart"`
}

// Disk is an extra blank disk. Adding one does not make a machine stale, because the planner then adds its fingerprint to the record.
type Disk struct {
	Name string    `json:"name" cost:"first-boot" key:"-"`
	Size int64     `json:"size" cost:"restart"`
	Bus  stack.Bus `json:"bus" cost:"first-boot" key:"disks.{Name}"`
}

// FirstBoot is the settings of the guest. Its seed or provisioning applies them when it first boots.
type FirstBoot struct {
	Guest          stack.Guest      `json:"guest" cost:"first-boot" key:"guest"`
	Addressing     stack.Addressing `json:"addressing" cost:"first-boot" key:"addressing"`
	User           string           `json:"user,omitempty" cost:"first-boot" key:"user"`
	Password       seal.Ref         `json:"password,omitempty" cost:"provision" key:"password"`
	SSHPassword    bool             `json:"sshPassword,omitempty" cost:"provision" key:"ssh_password"`
	AuthorizedKeys []string         `json:"authorizedKeys,omitempty" cost:"provision" key:"authorized_keys"`
	// OwnKeys also authorises Stack.OwnKeys. It is not fingerprinted, because those keys differ between users.
	OwnKeys       bool                `json:"ownKeys,omitempty" cost:"none"`
	Packages      []string            `json:"packages,omitempty" cost:"provision" key:"packages"`
	LocalPackages []seal.Ref          `json:"localPackages,omitempty" cost:"provision" key:"local packages"`
	CloudInit     []seal.Ref          `json:"cloudInit,omitempty" cost:"first-boot" key:"cloud_init"`
	NetworkConfig seal.Ref            `json:"networkConfig,omitempty" cost:"first-boot" key:"network_config"`
	Ignition      seal.Ref            `json:"ignition,omitempty" cost:"first-boot" key:"ignition"`
	Env           map[string]seal.Ref `json:"env,omitempty" cost:"provision" key:"env"`
	// Files are sorted by path.
	Files []File     `json:"files,omitempty" cost:"provision" key:"files"`
	Run   []seal.Ref `json:"run,omitempty" cost:"provision" key:"run"`
	// Mounts are sorted by path, so a mount comes before the mounts inside it.
	Mounts []Mount `json:"mounts,omitempty" cost:"provision" key:"mounts"`
	// RunOrigins says where each entry of Run is written, such as "stack.yaml:14". It is not in format 1.
	RunOrigins []string `json:"runOrigins,omitempty" cost:"none"`
	// ExactCloudInit holds the text for the guest where it differs from the entry of CloudInit. See stack.Document.
	ExactCloudInit []ExactText `json:"exactCloudInit,omitempty" cost:"none"`
}

// ExactText replaces one entry of FirstBoot.CloudInit.
type ExactText struct {
	Index int      `json:"index"`
	Text  seal.Ref `json:"text"`
}

// UserData returns the text of each entry of `cloud_init`, as the guest must get it.
func (f FirstBoot) UserData(texts seal.Texts) []string {
	var entries []string
	for _, ref := range f.CloudInit {
		entries = append(entries, texts[ref])
	}
	for _, exact := range f.ExactCloudInit {
		entries[exact.Index] = texts[exact.Text]
	}
	return entries
}

// CommandName names an entry of Run for the user, such as "run[2] (stack.yaml:14)".
func (f FirstBoot) CommandName(index int) string {
	if index < len(f.RunOrigins) {
		return fmt.Sprintf("run[%d] (%s)", index, f.RunOrigins[index])
	}
	return fmt.Sprintf("run[%d]", index)
}

// FilesInside returns the paths of the entries of Files that are inside a folder.
func (f FirstBoot) FilesInside(folder File) (paths []string) {
	for _, other := range f.Files {
		if strings.HasPrefix(other.Path, folder.Path+"/") {
			paths = append(paths, other.Path)
		}
	}
	return paths
}

// Streamed lists the local files and folders that a run reads while it sends them.
func (f FirstBoot) Streamed() []seal.Ref {
	refs := slices.Concat(f.LocalPackages, f.Run)
	for _, file := range f.Files {
		refs = append(refs, file.Content)
	}
	return slices.DeleteFunc(refs, func(ref seal.Ref) bool { return ref.Class() != seal.Local })
}

// File is a file or a folder in the guest. Its content may be binary.
type File struct {
	Path    string   `json:"path"`
	Content seal.Ref `json:"content,omitempty"`
	Mode    uint32   `json:"mode"`
	Owner   string   `json:"owner,omitempty"`
	// Executable adds the execute bits to Mode. It is not in the fingerprint of the key `files`, which format 1 defines.
	Executable bool `json:"executable,omitempty"`
}

// Permissions returns the mode that a single file gets.
func (f File) Permissions() uint32 {
	if f.Executable {
		return f.Mode | 0o111
	}
	return f.Mode
}

// Readiness says when a machine may start, and when it counts as ready.
type Readiness struct {
	After   []string      `json:"after,omitempty"`
	Wait    stack.Wait    `json:"wait"`
	Timeout time.Duration `json:"timeout"`
	Settle  time.Duration `json:"settle,omitempty"`
	Reboot  bool          `json:"reboot,omitempty"`
	// Probes are sorted by name.
	Probes []Probe `json:"probes,omitempty"`
}

// Probe is a readiness check. It runs Command if that is set, or else sends an HTTP request for Path, or else only connects to Port.
type Probe struct {
	Name    string   `json:"name"`
	Port    int      `json:"port,omitempty"`
	Path    seal.Ref `json:"path,omitempty"`
	TLS     bool     `json:"tls,omitempty"`
	Verify  bool     `json:"verify,omitempty"`
	Status  Statuses `json:"status,omitempty"`
	Command seal.Ref `json:"command,omitempty"`
}
