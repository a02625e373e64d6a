package cloudplan

import (
	"net/netip"
	"testing"
)

func TestNeutronPool(t *testing.T) {
	first, last := NeutronPool(netip.MustParsePrefix("10.1.0.0/23"))
	if first.String() != "10.1.1.247" || last.String() != "10.1.1.254" {
		t.Errorf("got %s to %s, want 10.1.1.247 to 10.1.1.254", first, last)
	}
}
