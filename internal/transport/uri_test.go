package transport

import (
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/spec"
	"github.com/drover-vm/drover/test/check"
)

func TestLabelIsEqualForSpellingsOfOneHypervisor(t *testing.T) {
	for label, uris := range map[string][]string{
		"local": {"qemu:///system", "qemu+unix:///system?socket=/run/x", " qemu:///system\n"},
		"kvm1": {
			"qemu+ssh://kvm1/system", "qemu+ssh://ops@KVM1.:22/system/?keyfile=/k", "qemu://kvm1:16514/system",
			"qemu+tls://kvm1/system", "qemu+tcp://kvm1:16509/system",
		},
		"kvm1:2222":      {"qemu+ssh://kvm1:2222/system", "qemu+ssh://a@kvm1:02222/system"},
		"fd00::1":        {"qemu+ssh://[FD00:0::1]/system"},
		"fe80::1%br-0.7": {"qemu+ssh://[fe80::1%25br-0.7]/system"},
		"[fd00::1]:2222": {"qemu+ssh://[fd00::1]:2222/system"},
	} {
		for _, uri := range uris {
			if got := Label(uri); got != label || IsLocal(uri) != (label == "local") {
				t.Errorf("%q: label %q, local %v; want %q", uri, got, IsLocal(uri), label)
			}
			if _, err := New(spec.Target{URI: uri}, nil); err != nil {
				t.Errorf("%q: %v", uri, err)
			}
		}
	}
}

func TestBadTargetsAreRefused(t *testing.T) {
	for uri, want := range map[string]string{
		"":                                      "malformed",
		"kvm1":                                  "malformed",
		"qemu:///session":                       "cannot create networks",
		"qemu+ssh://kvm1/session":               "cannot create networks",
		"qemu://system":                         "must be /system",
		"xen:///system":                         `"xen" driver`,
		"qemu+libssh://kvm1/system":             "use qemu+ssh",
		"qemu+ext:///system?command=x":          `"ext" transport`,
		"qemu+unix://kvm1/system":               "takes no host",
		"qemu+ssh:///system":                    "not a host name",
		"qemu+ssh://-v/system":                  "not a host name",
		"qemu+ssh://[fe80::1%25a;b]/system":     "not a host name",
		"qemu+ssh://a%20b@kvm1/system":          "not a user name",
		"qemu+ssh://kvm1:70000/system":          "not a port",
		"qemu+ssh://ops:hunter2@kvm1/system":    "password is not supported",
		"qemu+ssh://ops:hunter2/x@kvm1/system":  "malformed",
		"qemu+ssh://kvm1/system?key_file=/k":    `unknown parameter "key_file"`,
		"qemu+ssh://kvm1/system?keyfile=id":     "not an absolute path",
		"qemu+ssh://kvm1/system?keyfile=/100%":  "write % as %25",
		"qemu+ssh://kvm1/system?no_verify=true": "0, 1",
		"qemu:///system?mode=modular":           "auto, direct, legacy",
	} {
		_, err := New(spec.Target{URI: uri}, nil)
		check.PermanentWithRemedy(t, err, want)
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the password is in %q", err)
		}
	}
	for _, jump := range []string{"a b", "host:x", "host/path", "-v", "ops:hunter2@host", "a,b", "[fe80::1%25$(a)]"} {
		_, err := ProxyCommand(spec.Target{URI: systemDriver, Jump: jump})
		check.PermanentWithRemedy(t, err, "ssh.jump")
	}
}

func TestProxyCommandNamesTheHop(t *testing.T) {
	const start = "ssh -o BatchMode=yes -W '[%h]:%p' "
	for target, want := range map[*spec.Target]string{
		{URI: systemDriver}:                                            "",
		{URI: "qemu+tls://kvm1/system", Jump: "auto"}:                  "",
		{URI: "qemu+ssh://kvm1/system", Jump: "none"}:                  "",
		{URI: "qemu+ssh://ops@kvm1:2222/system?KeyFile=~/a+b"}:         start + `-o 'IdentityFile="~/a+b"' -l ops -p 2222 kvm1`,
		{URI: "qemu+ssh://kvm1/system?keyfile=/k", Jump: "me@[::1]:2"}: start + "-l me -p 2 ::1",
	} {
		if got, err := ProxyCommand(*target); err != nil || got != want {
			t.Errorf("%+v: got %q, %v; want %q", target, got, err, want)
		}
	}
}
