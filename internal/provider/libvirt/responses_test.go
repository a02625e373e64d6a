package libvirt

import (
	"fmt"
	"io"
	"net/netip"
	"strings"
	"testing"

	golibvirt "github.com/digitalocean/go-libvirt"
	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/test/check"
)

func TestWhichErrorsAreRetried(t *testing.T) {
	answer := func(code golibvirt.ErrorNumber, text string) error {
		return fmt.Errorf("step: %w", golibvirt.Error{Code: uint32(code), Message: text})
	}
	for _, c := range []struct {
		err       error
		permanent bool
		remedy    string
	}{
		{err: io.ErrUnexpectedEOF},
		{err: answer(golibvirt.ErrOperationTimeout, "cannot acquire state change lock")},
		{err: answer(golibvirt.ErrInternalError, "internal error: pool 'default' has asynchronous jobs running.")},
		{err: answer(golibvirt.ErrOperationInvalid, "Requested operation is not valid: domain is already running")},
		{err: answer(golibvirt.ErrOperationInvalid, "Angeforderte Operation ist nicht gültig: Domain läuft bereits")},
		{err: answer(golibvirt.ErrSystemError, "Verbindung mit Socket '/run/libvirt/virtsecretd-sock' fehlgeschlagen")},
		{answer(golibvirt.ErrOperationInvalid, "Requested operation is not valid: cannot undefine transient domain"), true, ""},
		{answer(golibvirt.ErrConfigUnsupported, "domain web-socket: unsupported configuration"), true, ""},
		{answer(golibvirt.ErrRPC, "authentication required"), true, "SASL"},
		{answer(golibvirt.ErrConfigUnsupported, "unsupported configuration"), true, ""},
		{answer(golibvirt.ErrAuthUnavailable, "no polkit agent available"), true, "libvirt group"},
		{answer(golibvirt.ErrAccessDenied, "access denied: 'QEMU' denied access"), true, "polkit rules"},
		{answer(golibvirt.ErrInternalError, "internal error: Could not open '/pool/a': Permission denied"), true, "namei -l /pool/a"},
	} {
		if err := new(Provider).classify(c.err); fault.IsPermanent(err) != c.permanent || !strings.Contains(fault.Remedy(err), c.remedy) {
			t.Errorf("%v: permanent is %t, with the remedy %q", err, fault.IsPermanent(err), fault.Remedy(err))
		}
	}
}

func TestOnlyAUsableAddressOnTheRightMACCounts(t *testing.T) {
	nic := func(mac string, addresses ...string) golibvirt.DomainInterface {
		found := golibvirt.DomainInterface{Hwaddr: strings.Fields(mac)}
		for _, address := range addresses {
			found.Addrs = append(found.Addrs, golibvirt.DomainIPAddr{Addr: address})
		}
		return found
	}
	const mac = "52:54:00:aa:bb:cc"
	seen := []golibvirt.DomainInterface{
		nic("", "127.0.0.1"), nic("02:42:00:00:00:01", "172.17.0.1"), nic(mac, "fe80::1", "2001:db8::1", "169.254.1.1", "0.0.0.0"),
	}
	check.Equal(t, "before DHCP", usableAddress(seen, mac), netip.Addr{})
	check.Equal(t, "after it", usableAddress(append(seen, nic(strings.ToUpper(mac), "192.0.2.7")), mac), netip.MustParseAddr("192.0.2.7"))
}

func TestCapabilities(t *testing.T) {
	guest := func(arch, domains string) string {
		return "<guest><os_type>hvm</os_type><arch name='" + arch + "'>" + domains + "</arch></guest>"
	}
	const emulated, kvm = "<domain type='qemu'/>", "<domain type='qemu'/><domain type='kvm'/>"
	for guests, want := range map[string]bool{guest("x86_64", kvm): true, guest("aarch64", kvm) + guest("x86_64", emulated): false} {
		if caps, err := parseCapabilities("<capabilities>" + guests + "</capabilities>"); err != nil || caps.accelerated != want {
			t.Errorf("%s: got %+v, %v", guests, caps, err)
		}
	}
	_, err := parseCapabilities("<capabilities>" + guest("aarch64", kvm) + "</capabilities>")
	check.Permanent(t, err, "cannot run x86_64 guests")
}

func TestEachWayToGiveASubnet(t *testing.T) {
	check.Equal(t, "prefix lengths", []int{
		prefixLength(libvirtxml.NetworkIP{Address: "10.0.0.1", Prefix: 22}),
		prefixLength(libvirtxml.NetworkIP{Address: "10.0.0.1", Netmask: "255.255.255.0"}),
		prefixLength(libvirtxml.NetworkIP{Address: "10.0.0.1"}),
	}, []int{22, 24, 8})
}
