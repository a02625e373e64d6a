package libvirt

import (
	"context"
	"path"
	"regexp"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/transport"
)

// Platform implements provider.Platform.
type Platform struct{}

// Handles accepts every URI, so that Open can explain what is wrong with one that is not valid.
func (Platform) Handles(string) bool { return true }

// Open implements provider.Platform.
func (Platform) Open(target spec.Target, env session.Env) (*provider.Provider, error) {
	p, err := open(target, env)
	if err != nil {
		return nil, err
	}
	return p.parts(), nil
}

// Locate implements provider.Platform.
func (Platform) Locate(target spec.Target, env session.Env) provider.Location {
	label := transport.Label(target.URI)
	title, _, _ := strings.Cut(target.URI, "?")
	return provider.Location{Label: label, SharedLabel: label, Title: title, Env: env.WithoutCloud()}
}

// Diagnose implements provider.Platform.
func (Platform) Diagnose(ctx context.Context, target spec.Target, env session.Env) []provider.Finding {
	const check = "libvirt"
	p, err := open(target, env)
	if err != nil {
		return provider.Problems(check, err)
	}
	defer p.Close()
	survey, err := p.survey(ctx, provider.Query{Pool: target.Pool})
	if err == nil {
		err = p.do(ctx, p.slowTimeout, func(c *conn) error { return p.surveyFeatures(c, survey.host, nil, true) })
	}
	if err != nil {
		return []provider.Finding{problem(check, err)}
	}
	findings := []provider.Finding{{Check: check, Level: provider.OK, Detail: survey.host.Version + " at " + target.URI}}
	// With modular daemons, a separate daemon holds the records.
	records, err := p.List(ctx)
	if err != nil {
		return append(findings, problem("records", err))
	}
	for _, rec := range records {
		if err := rec.Unreadable; err != nil {
			findings = append(findings, provider.Finding{Check: "records", Level: provider.Warning, Detail: err.Error(), Remedy: fault.Remedy(err)})
		}
	}
	return append(findings, survey.host.Findings(target.Pool)...)
}

// daemonSocket matches the socket of one of libvirt's modular daemons, other than QEMU's.
var daemonSocket = regexp.MustCompile(`/(virt(?:secret|storage|network)d)-sock`)

// problem returns the finding for a call that failed. A run retries when a daemon is missing, so that error has no remedy of its own.
func problem(check string, err error) provider.Finding {
	remedy := fault.Remedy(err)
	if daemon := daemonSocket.FindStringSubmatch(err.Error()); daemon != nil && remedy == "" {
		remedy = "on the hypervisor, run `sudo systemctl enable --now " + daemon[1] + ".socket`"
	}
	return provider.Finding{Check: check, Level: provider.Problem, Detail: err.Error(), Remedy: remedy}
}

// EmptySurvey implements provider.Previewer.
func (Platform) EmptySurvey(s *spec.Stack) *provider.Survey { return hostplan.EmptySurvey(s) }

// NetworkFiles implements provider.Previewer.
func (Platform) NetworkFiles(rec *record.Record, network *record.Network) ([]provider.File, error) {
	text, err := NetworkXML(rec, network)
	return []provider.File{{Name: network.Name + ".xml", Content: []byte(text)}}, err
}

// MachineFiles implements provider.Previewer. It assumes KVM, and a pool in libvirt's usual folder.
func (Platform) MachineFiles(m provider.Machine, seed []provider.File) ([]provider.File, error) {
	text, err := DomainXML(m, HostInfo{Accelerated: true, Path: func(v record.Volume) string { return path.Join(hostplan.ImagesFolder, v.Name) }})
	return append([]provider.File{{Name: "domain.xml", Content: []byte(text)}}, seed...), err
}
