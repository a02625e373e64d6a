package provider

import (
	"context"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
)

// Platform is one kind of provider, such as libvirt. Package registry lists them all.
type Platform interface {
	// Handles reports whether a target's URI is for this platform.
	Handles(uri string) bool
	// Open is an Opener.
	Open(target spec.Target, env session.Env) (*Provider, error)
	Locate(target spec.Target, env session.Env) Location
	// Diagnose runs the platform's checks for `drover doctor`. It stops at a problem that would make the later checks fail too.
	Diagnose(ctx context.Context, target spec.Target, env session.Env) []Finding
	Previewer
}

// Location identifies a hypervisor, or a cloud's project.
type Location struct {
	// Label is short and stable, such as "kvm1". Workflow IDs contain it, so it must never change for a target.
	Label string
	// SharedLabel replaces Label on a shared Temporal, where the workers' settings may decide what the target means.
	SharedLabel string
	// Title is the name in messages, such as "qemu+ssh://kvm1/system".
	Title string
	// Env is the part of the user's environment that a run needs.
	Env session.Env
}

// Previewer shows what a stack would get, for `drover render`. It contacts nothing.
type Previewer interface {
	// EmptySurvey describes a hypervisor that has unlimited room, and holds only what the stack borrows.
	EmptySurvey(s *spec.Stack) *Survey
	// NetworkFiles returns the definition of one of the stack's own networks, if the platform has such files.
	NetworkFiles(rec *record.Record, network *record.Network) ([]File, error)
	// MachineFiles returns the machine's definition, if the platform has one, and the files of the seed that the platform uses.
	MachineFiles(m Machine, seed []File) ([]File, error)
}

// SeedChecker is a Platform that refuses some seeds, for example those above a size limit.
type SeedChecker interface {
	CheckSeed(seed []File) error
}

// Level says how serious a Finding is.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Warning Level = "warning"
	Problem Level = "problem"
)

// Finding is one row in the output of `drover doctor`.
type Finding struct {
	Check  string `json:"check"`
	Level  Level  `json:"level"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy"`
	// Host is set if the finding is about one of a stack's several hypervisors.
	Host string `json:"host,omitempty"`
}

// Problems returns a Finding for each error that err joins. err must not be nil.
func Problems(check string, err error) (findings []Finding) {
	for _, part := range fault.Split(err) {
		findings = append(findings, Finding{Check: check, Level: Problem, Detail: part.Error(), Remedy: fault.Remedy(part)})
	}
	return findings
}
