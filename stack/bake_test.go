package stack

import (
	"fmt"
	"strings"
	"testing"
)

func TestBakeRefusesWhatALayerMustNotHold(t *testing.T) {
	const key = "-----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNzaC1rZXktdjEAAAAABG5vbmU=\n-----END OPENSSH PRIVATE KEY-----\n"
	for keys, want := range map[string]string{
		"bake: {files: {/a: {content: {env: HOME}}}}":                    "bake.files./a.content: is a secret",
		"bake: {files: {/a: {content: {generate: db}}}}":                 "is a secret",
		"bake: {files: {/a: {content: {file: plain.txt}}}}":              "write `file: PATH` in place of `content`",
		"bake: {files: {/a: {file: id_key}}}":                            "holds a private key",
		"bake: {run: [{file: id_key}]}":                                  "holds a private key",
		"bake: {files: {/root/.ssh/authorized_keys: {content: a}}}":      "Drover removes it from the layer",
		"bake: {files: {/etc/drover/env: {content: a}}}":                 "Drover removes it from the layer",
		"bake: {files: {/a: {content: a}, /a/b: {content: b}}}":          "is inside /a",
		"bake: {files: {/a: {file: account.json}}}":                      "holds a private key",
		"bake: {files: {/home/drover/.bashrc: {content: a}}}":            "put it under /etc/skel",
		"bake: {files: {/etc/netplan/50-cloud-init.yaml: {content: a}}}": "Drover removes it from the layer",
		"bake: {env: {A: b}}":                                            "bake.env",
		"bake: {run: [a]}\n    guest: ignition":                          "Ignition runs only once",
		"bake: {run: [a]}\n    guest: none":                              "Drover does not configure it",
		"bake: {packages: [./none.deb], max_age: 0s}":                    "max_age",
	} {
		workIn(t)
		write(t, "id_key", key)
		write(t, "account.json", fmt.Sprintf(`{"private_key": %q}`, key))
		write(t, "plain.txt", "text")
		write(t, DefaultFile, box+"    "+keys+"\n")
		if _, err := Load(Options{}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}

func TestBakeWarnsOfAVariableThatIsEmptyThere(t *testing.T) {
	workIn(t)
	s := loadText(t, box+"    env: {TOKEN: a, MODE: b}\n    bake: {run: ['MODE=x; echo $MODE $HOME', 'curl -u ${TOKEN} example']}\n")
	if len(s.Warnings) != 1 || !strings.Contains(s.Warnings[0].String(), "bake.run[1]: uses $TOKEN, which is empty") {
		t.Errorf("the warnings are %v", s.Warnings)
	}
}

func TestABakeAddsToTheOneItInherits(t *testing.T) {
	workIn(t)
	write(t, "tool.deb", "")
	s := loadText(t, "name: s\ndefaults: {image: debian-12, wait: started, bake: {packages: [git], max_age: 7d}}\n"+
		"groups: {a: {bake: {packages: [./tool.deb, vim]}}, b: {bake: null}}\n")
	a, b := s.Groups[0].Machines[0].Bake, s.Groups[1].Machines[0].Bake
	if got := fmt.Sprint(a.Packages, len(a.LocalPackages), a.MaxAge, b.Steps()); got != "[git vim] 1 168h0m0s 0" {
		t.Errorf("got %s", got)
	}
}
