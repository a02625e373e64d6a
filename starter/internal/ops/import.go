package ops

import (
	"os"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/internal/terraform"
	"github.com/drover-vm/drover/stack"
)

// WithImport connects an import to the hypervisor at in.URI, fills in who is importing, and calls work.
func WithImport(in *terraform.Import, work func() error) error {
	// A stack file in this folder belongs to another stack, so it must not choose the hypervisor.
	located, err := stack.Locate(stack.Options{Files: []string{os.DevNull}, Name: in.Name, URI: in.URI})
	if err != nil {
		return err
	}
	p, err := open(spec.Locate(located).Target)
	if err != nil {
		return err
	}
	defer p.Close()
	driver, ok := p.Driver.(terraform.Driver)
	if !ok {
		return fault.Permanent("only machines on libvirt can be imported")
	}
	in.Store, in.Driver, in.URI, in.Holder, in.Owner = p.Store, driver, located.Libvirt.URI, Holder(), Owner()
	return work()
}
