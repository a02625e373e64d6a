package plan

import (
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
)

func TestPlacement(t *testing.T) {
	const gib = 1 << 30
	host := func(memory, free int64) provider.Room {
		return provider.Room{Memory: memory * gib, FreeMemory: free * gib, FreeSpace: 100 * gib}
	}
	even := []provider.Room{host(8, 8), host(8, 8), host(8, 8)}
	for name, c := range map[string]struct {
		rooms     []provider.Room
		placement spec.Placement
		// groups has a letter for each machine's group, and want for its host. Each machine has 2 GiB.
		groups, want string
	}{
		"a group is spread":                   {even, spec.Spread, "wwwww", "abcab"},
		"small groups even out the hosts":     {even, spec.Spread, "xyz", "abc"},
		"spreading comes before an even load": {[]provider.Room{host(64, 64), host(4, 4)}, spec.Spread, "wwwwww", "ababaa"},
		"a busy host is left out":             {[]provider.Room{host(8, 8), host(64, 1), host(8, 8)}, spec.Spread, "www", "aca"},
		"a full pool is left out":             {[]provider.Room{{Memory: 8 * gib, FreeMemory: 8 * gib}, host(8, 8)}, spec.Spread, "ww", "bb"},
		"a group is packed until it is full":  {even, spec.Pack, "wwwwwx", "aaaabc"},
		"with no room, memory left decides":   {[]provider.Room{host(1, 1), host(8, 0), host(8, 1)}, spec.Spread, "www", "cbc"},
	} {
		p := &planner{Actual: Actual{Survey: &provider.Survey{}}}
		for i, room := range c.rooms {
			p.Survey.Hosts = append(p.Survey.Hosts, provider.Host{Host: spec.Host{Name: string(rune('a' + i))}, Survey: &provider.Survey{Room: room}})
		}
		pl := p.newPlacer(func(string) bool { return true })
		var got strings.Builder
		for _, group := range c.groups {
			got.WriteString(pl.choose(string(group), c.placement, 2*gib))
		}
		check.Equal(t, name, got.String(), c.want)
	}
}
