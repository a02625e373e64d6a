package memory

import (
	"strings"
	"sync"
	"time"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/session"
	"github.com/drover-vm/drover/internal/spec"
)

// Hosts is any number of hypervisors. The zero Hosts is ready to use.
type Hosts struct {
	// StartTime is each host's Provider.StartTime.
	StartTime time.Duration
	byName    sync.Map
}

// Host returns the hypervisor whose URI is qemu+ssh://NAME/system. It starts empty.
func (h *Hosts) Host(name string) *Provider {
	fresh := New()
	fresh.StartTime = h.StartTime
	p, _ := h.byName.LoadOrStore(name, fresh)
	return p.(*Provider)
}

// Open is a provider.Opener.
func (h *Hosts) Open(target spec.Target, _ session.Env) (*provider.Provider, error) {
	return h.Host(strings.TrimSuffix(strings.TrimPrefix(target.URI, "qemu+ssh://"), "/system")).Parts(), nil
}
