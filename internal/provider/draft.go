package provider

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/google/uuid"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/spec"
)

// Draft is a plan in progress. Package plan and the provider's Planner work on it together.
type Draft struct {
	// Stack is what the user wants, and Next is the record that the plan builds for it. Both are nil unless the plan is for `up`.
	Stack *spec.Stack
	Next  *record.Record
	// Old is the stack's current record. It is empty, and not nil, for a new stack.
	Old *record.Record
	// Others are the records of the other stacks.
	Others []*record.Record
	Survey *Survey
	// Peers is set if the draft is for one of a stack's several hosts. It has the survey of each host that has answered, this one too.
	Peers []*Survey
	// KeyLost says that the stack's secret key cannot be read.
	KeyLost bool
	// Nonce makes the UUIDs of this run's new objects differ from those of any other run.
	Nonce string
	// ConnectsTo reports whether `up` must connect to the machines of a profile, for example to wait for cloud-init.
	ConnectsTo func(*spec.Profile) bool

	// HostSubnets are subnets that a new network must avoid, beyond those of Survey.Networks. Planner.Begin may set them.
	HostSubnets []UsedSubnet
	// Pools are the storage pools that must be created or started. Planner.Begin may set them.
	Pools []NeededPool
	// ImageLimits has a limit for each upload whose size is not known yet. Planner.Finish may set them.
	ImageLimits map[spec.Image]ImageLimit
	// SecurityGroupChanges describes how the rules of Next.SecurityGroup change. Planner.Finish may set it.
	SecurityGroupChanges []string

	// whole and host are set by ForHost.
	whole *Draft
	host  string

	problems []error
	warnings []string
	// reported has the text of each problem and warning.
	reported map[string]bool
	// holders maps the name of each domain and volume in Old to its machine.
	holders map[string]spec.ID
}

// NeededPool is a storage pool that is not running.
type NeededPool struct {
	Name string
	// NewFolder is where the pool will be created. It is empty if the pool exists.
	NewFolder string
}

// UsedSubnet is a subnet that something else has.
type UsedSubnet struct {
	Subnet netip.Prefix
	// Owner is what has it, such as "stack shop".
	Owner string
	// Remedy says how to free the subnet, if there is a special way.
	Remedy string
}

// ImageLimit is the smallest disk that must hold an image. The zero ImageLimit allows any size.
type ImageLimit struct {
	// Owner is what has the disk, such as "flavor small".
	Owner  string `json:"owner"`
	Size   int64  `json:"size"`
	Remedy string `json:"remedy"`
}

// Check returns an error if the image with that label does not fit.
func (l ImageLimit) Check(label string, size int64) error {
	if l.Owner == "" || l.Size >= size {
		return nil
	}
	return fault.Permanent("%s has a disk of %s, but the image %s needs %s", l.Owner, FormatSize(l.Size), label, FormatSize(size)).Try("%s", l.Remedy)
}

// Refuse makes the plan fail with err, unless err is nil. The same error for each machine of a group is reported once.
func (d *Draft) Refuse(err error) {
	if err != nil && d.whole != nil {
		d.whole.Refuse(fmt.Errorf("host %s: %w", d.host, err))
	} else if err != nil && d.isNew(err.Error()) {
		d.problems = append(d.problems, err)
	}
}

// Warn adds a warning to the plan, once.
func (d *Draft) Warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); d.whole != nil {
		d.whole.Warn("host %s: %s", d.host, text)
	} else if d.isNew(text) {
		d.warnings = append(d.warnings, text)
	}
}

func (d *Draft) isNew(text string) bool {
	if d.reported == nil {
		d.reported = map[string]bool{}
	}
	known := d.reported[text]
	d.reported[text] = true
	return !known
}

// Refused reports whether the plan has an error so far.
func (d *Draft) Refused() bool { return len(cmp.Or(d.whole, d).problems) > 0 }

// Result returns the warnings, which are never nil, and the joined errors.
func (d *Draft) Result() ([]string, error) {
	return append([]string{}, d.warnings...), errors.Join(d.problems...)
}

// NewUUID returns the UUID for a new object. It is the same each time that one run plans, so a retry finds its earlier attempt.
func (d *Draft) NewUUID(kind, key string) string {
	return uuid.NewSHA1(uuid.Nil, []byte(strings.Join([]string{d.Nonce, d.Stack.Name, kind, key}, "\x00"))).String()
}

// ObjectName returns the name of one of a machine's objects, such as "shop-web-volume-0" for the kind "volume".
func (d *Draft) ObjectName(m spec.Machine, kind string) string {
	return d.FreeName(m, strings.TrimSuffix(strings.Join([]string{d.Stack.Name, m.Group, kind, m.Suffix}, "-"), "-"))
}

// FreeName returns a name for one of a machine's objects. It adds a suffix if another machine of the stack has an object
// with that name, as one may after `moved`.
func (d *Draft) FreeName(m spec.Machine, name string) string {
	if d.whole != nil { // A machine may move to any host.
		return d.whole.FreeName(m, name)
	}
	if d.holders == nil {
		d.holders = map[string]spec.ID{}
		for _, old := range d.Old.Machines {
			d.holders[old.Domain] = old.ID
			for _, volume := range old.Volumes() {
				d.holders[volume.Name] = old.ID
			}
		}
	}
	for free, n := name, 2; ; free, n = fmt.Sprintf("%s-v%d", name, n), n+1 {
		if holder, taken := d.holders[free]; !taken || holder == m.ID() {
			return free
		}
	}
}

// NetworkInUse reports whether an existing machine has an interface on the network with that key.
func (d *Draft) NetworkInUse(key string) bool {
	return slices.ContainsFunc(d.Old.Machines, func(m record.Machine) bool {
		return d.Survey.Exists(&m) && slices.ContainsFunc(m.NICs, func(nic record.NIC) bool { return nic.Network == key })
	})
}

// FormatSize writes a size as a stack file would, such as "4GiB". It never rounds a whole number of MiB.
func FormatSize(n int64) string {
	switch {
	case n%(1<<30) == 0:
		return fmt.Sprintf("%dGiB", n>>30)
	case n%(1<<20) == 0:
		return fmt.Sprintf("%dMiB", n>>20)
	}
	return strings.ReplaceAll(humanize.IBytes(uint64(n)), " ", "")
}
