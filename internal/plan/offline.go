package plan

import (
	"math"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// Offline returns the record that a stack would get on a roomy hypervisor that holds only what the stack borrows.
func Offline(desire Desire) (*record.Record, error) {
	pool := desire.Stack.Target.Pool
	survey := &provider.Survey{
		Host:     provider.Host{Memory: math.MaxInt64},
		Pools:    map[string]provider.Pool{pool: {Active: true, Files: true, Free: math.MaxInt64}},
		Networks: map[string]provider.Network{},
		Images:   map[record.Volume]provider.Image{},
		Cloud:    offlineCloud(desire.Stack),
	}
	for _, network := range desire.Stack.Networks {
		if network.Existing != "" {
			survey.Networks[network.Existing] = provider.Network{Active: true}
		}
	}
	for _, volume := range borrowed(desire.Stack) {
		survey.Images[volume] = provider.Image{Format: "qcow2"}
	}
	p, err := Up(desire, World{Survey: survey})
	if err != nil {
		return nil, err
	}
	for i := range p.Record.Bases {
		p.Record.Bases[i].Format = "qcow2" // only a fetch would tell
	}
	return p.Record, nil
}
