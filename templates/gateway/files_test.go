package gateway

import (
	"encoding/json"
	"net/netip"
	"os/exec"
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/record"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
)

const hostile = "b\"'; $(exit 1)\n\\ `x`"

func twoGateways() *record.Record {
	rec := &record.Record{
		Networks: []record.Network{
			{Network: spec.Network{MTU: MTU, Gateway: netip.MustParseAddr("10.1.0.1")}, UUID: "first", RouterMAC: "52:54:0a:01:00:01"},
			{Network: spec.Network{Key: hostile}, UUID: "second"},
		},
		Tunnel: &record.Tunnel{Port: 7000, Addresses: map[string]netip.Addr{"a": netip.MustParseAddr("192.0.2.1"), hostile: netip.MustParseAddr("192.0.2.2")}},
	}
	for i, host := range []string{"a", hostile} {
		nics := []record.NIC{{Address: netip.AddrFrom4([4]byte{10, 1, 0, byte(254 - i)})}, {}, {Network: hostile}}
		rec.Gateways = append(rec.Gateways, record.Machine{Index: i, Pool: record.PoolOn(host, "default"), NICs: nics})
	}
	return rec
}

func configOf(t *testing.T, rec *record.Record, index int, secret record.Secret) (c config, text string) {
	file := Files(rec, &rec.Gateways[index], secret)[2]
	check.Equal(t, "the file's mode", file.Mode, 0o600)
	check.NoError(t, json.Unmarshal([]byte(file.Content), &c))
	return c, file.Content
}

func TestTwoGatewaysAgree(t *testing.T) {
	rec, secret := twoGateways(), record.NewSecret()
	a, text := configOf(t, rec, 0, secret)
	b, _ := configOf(t, rec, 1, secret)
	check.Equal(t, "the peer's name", a.Peers[0].Host, hostile)
	check.Equal(t, "its addresses", []netip.Addr{a.Peers[0].Outside, a.Peers[0].Inside, a.Peers[0].Guest},
		[]netip.Addr{rec.Tunnel.Addresses[hostile], b.Inside.Addr(), rec.Gateways[1].NICs[0].Address})
	check.Equal(t, "the networks", a.Networks, b.Networks)
	check.Equal(t, "the networks share an ID", a.Networks[0].ID == a.Networks[1].ID, false)
	check.Equal(t, "the MTUs", []int{a.Networks[0].MTU, a.Networks[1].MTU}, []int{1390, 1500})
	check.Equal(t, "a gateway has its peer's private key", strings.Contains(text, b.PrivateKey), false)
	other, _ := configOf(t, rec, 0, record.NewSecret())
	check.Equal(t, "another stack has the same key", other.PrivateKey == a.PrivateKey, false)
}

func TestAnOfflineStackHasNoKeys(t *testing.T) {
	c, _ := configOf(t, twoGateways(), 0, record.Secret{})
	check.Equal(t, "the keys", c.PrivateKey+c.Peers[0].PublicKey, seal.Mask+seal.Mask)
}

func TestAHostsNameStaysOneArgument(t *testing.T) {
	command := strings.Replace(Check([]string{hostile}), programPath, "printf '[%s]'", 1)
	check.Equal(t, "the arguments", string(check.Must(exec.Command("sh", "-c", command).Output())(t)), "[check]["+configPath+"]["+hostile+"]")
}
