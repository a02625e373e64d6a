package plan

import (
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/record"
)

// Offline returns the record that a new stack would get, given a survey from provider.Previewer.EmptySurvey.
func Offline(desired Desired, empty *provider.Survey) (*record.Record, error) {
	p, err := Up(desired, Actual{Survey: empty})
	if err != nil {
		return nil, err
	}
	for i := range p.Record.Bases {
		p.Record.Bases[i].Format = "qcow2" // the real format is known only after a download
	}
	return p.Record, nil
}
