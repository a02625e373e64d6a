package openstack

import (
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider"
	pt "github.com/drover-vm/drover/internal/provider/providertest"
	"github.com/drover-vm/drover/internal/record"
)

func TestOnlyAServerThatLostARaceIsMadeAgain(t *testing.T) {
	m := provider.Machine{Machine: &record.Machine{Server: &record.Server{Policy: "anti-affinity"}}}
	for message, permanent := range map[string]bool{
		"Exceeded maximum number of retries. Last exception: Anti-affinity instance group policy was violated": false,
		"No valid host was found.": true,
	} {
		s := &server{servers.Server{Status: statusError, Fault: servers.Fault{Message: message}}}
		pt.Equal(t, message, fault.IsPermanent(failure(m, s)), permanent)
	}
}
