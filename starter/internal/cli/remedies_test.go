package cli

import (
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

func TestASuggestedCommandMeansTheSameStack(t *testing.T) {
	for _, c := range []struct{ args, text, want string }{
		{"up", "`drover up` waits again", "`drover up` waits again"},
		{"up|-f|a.yaml|-f|my prod.yaml|--yes", "`drover ssh web`, or `drover up`", "`drover ssh web -f a.yaml -f 'my prod.yaml'`, or `drover up -f a.yaml -f 'my prod.yaml'`"},
		{"status|--name|b|--uri|qemu+ssh://ops@kvm1/system?keyfile=k", "`drover unlock --name c`", "`drover unlock --name c --uri 'qemu+ssh://ops@kvm1/system?keyfile=k'`"},
		{"snapshot|restore|--name|b", "`drover snapshot list`", "`drover snapshot list --name b`"},
		{"up|--set|groups.web.count=5|--set|name=b", "`drover up`, `drover down`", "`drover up --set groups.web.count=5 --set name=b`, `drover down --set name=b`"},
		{"up|--set|libvirt.hosts.kvm2=null|--set|groups.db.host=kvm1|--without|kvm2", "`drover up`", "`drover up --set libvirt.hosts.kvm2=null --set groups.db.host=kvm1`"},
		{"up|--set|defaults.password=hush|--set|ttl=1h", "`drover up`", "`drover up --set ttl=1h` (with the same --set)"},
		{"up|--set|groups.web.env.memory=hush", "`drover up`", "`drover up` (with the same --set)"},
		{"up|--set|defaults.image=https://images.test/a?token=hush", "`drover up`", "`drover up` (with the same --set)"},
		{"up|--name|b", "`drover engine stop`, `drover worker`, `drover init`", "`drover engine stop`, `drover worker`, `drover init`"},
		{"down|--name|b", "Joining `drover down`, started by me", "Joining `drover down`, started by me"},
	} {
		a := &app{}
		a.root = a.rootCommand()
		cmd, flags, err := a.root.Find(strings.Split(c.args, "|"))
		check.NoError(t, err)
		check.NoError(t, cmd.ParseFlags(flags))
		a.source = chosenStack(cmd)
		check.Equal(t, c.args, a.aim(c.text), c.want)
	}
}
