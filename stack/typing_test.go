package stack

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/drover-vm/drover/test/check"
)

func TestAFileReadsTheSameHoweverItIsSaved(t *testing.T) {
	workIn(t)
	const clean = box + "    cloud_init: user-data\n    env: {CITY: Zürich}\n    run:\n      - |\n        one\n        two\n"
	const userData = "#cloud-config\nfinal_message: schön\n"
	write(t, "user-data", userData)
	want := loadText(t, clean)
	check.Equal(t, "the clean file", []string{first(want).Run[0].Text, first(want).CloudInit[0].Text}, []string{"one\ntwo\n", userData})

	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
			return encoded
		}
	}
	for name, save := range map[string]func(string) string{
		"byte-order mark": func(text string) string { return "\ufeff" + text },
		"CRLF":            strings.NewReplacer("\n", "\r\n").Replace,
		"CR":              strings.NewReplacer("\n", "\r").Replace,
		"UTF-16LE":        utf16(unicode.LittleEndian),
		"UTF-16BE":        utf16(unicode.BigEndian),
	} {
		write(t, "user-data", save(userData))
		check.Equal(t, name, loadText(t, save(clean)), want)
	}
	for name, text := range map[string]string{
		"document markers":    "---\n" + clean + "...\n",
		"a closing separator": clean + "---\n",
		"a tab after a colon": strings.ReplaceAll(clean, ": ", ":\t"),
	} {
		got := loadText(t, text)
		first(got).Run[0].Origin = first(want).Run[0].Origin // a marker is one more line
		check.Equal(t, name, got, want)
	}
}

func TestCommonMistakesAreExplained(t *testing.T) {
	workIn(t)
	for text, want := range map[string]string{
		box + "\tcpus: 2\n":                       "stack.yaml:5: a tab indents this line",
		box + "    user: ren\xe9\n":               "stack.yaml:5: the text is not UTF-8",
		"n\x00a\x00m\x00e\x00":                    "stack.yaml: the file is binary, UTF-32, or UTF-16 with no byte-order mark",
		box + "    cpus:\u00a02\n    tpm: true\n": "stack.yaml:5: this line has a no-break space",
		box + "    user: “admin”\n":               "stack.yaml:5: groups.box.user: has curly quotes",
		box + "    cpus = 2\n    tpm: true\n":     "stack.yaml:5: YAML writes `key: value`, with no equals sign",
		box + "    cpus:2\n    tpm: true\n":       "stack.yaml:5: a space must follow the key's colon",
		"```yaml\n" + box + "```\n":               "stack.yaml:1: this line is a Markdown fence",
		box + "    password: *hunter2\n":          "stack.yaml:5: this alias has no anchor before it",
		box + "\x1a":                              "stack.yaml:5: this line has a control character",
		box + "---\n" + box:                       "stack.yaml:5: a second YAML document starts here",
		"- name: s\n":                             "stack.yaml:1: a stack file is a map",
		box + "    memory: 1,5 GiB\n":             `stack.yaml:5: groups.box.memory: "1,5 GiB" has a comma`,
		box + "    memory: 2.048 MiB\n":           `stack.yaml:5: groups.box.memory: "2.048 MiB" is ambiguous, because the point may be a thousands separator`,
		box + "    disk: 25769803776\n":           `stack.yaml:5: groups.box.disk: "25769803776" needs a unit`,
		box + "network:\n  mtu: 1.500\n":          `stack.yaml:6: network.mtu: "1.500" is not a whole number in plain digits`,
		box + "network: {mtu: 1,500}\n":           "stack.yaml:5: network.mtu: a comma ends the value",
		box + "    address: 10.017.000.005\n":     `stack.yaml:5: groups.box.address: "10.017.000.005" is not an IP address`,
		box + "    timeout: 1:30\n":               `stack.yaml:5: groups.box.timeout: "1:30" is not a duration`,
		strings.Replace(box, "image", "Image", 1): `stack.yaml:4: groups.box.Image: unknown key: did you mean "image"?`,
	} {
		if got := loadError(t, text); !strings.Contains(got, want) {
			t.Errorf("%q:\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestSpellings(t *testing.T) {
	workIn(t)
	for _, c := range []struct {
		key       string
		spellings []string
		read      func(Machine) string
		want      string
	}{
		{"memory", []string{"1.5GiB", "1.5 GB", "1.5g", "1.5Gi", "1536MiB", "1_536 mb", "1536\u00a0M", "1572864KiB", "1610612736 bytes", `"1.500 GiB"`},
			func(m Machine) string { return fmt.Sprint(m.Memory >> 20) }, "1536"},
		{"cpus", []string{"10", `"10"`, "+10", "010", "10.0", "1_0"}, func(m Machine) string { return fmt.Sprint(m.CPUs) }, "10"},
		{"timeout", []string{"90m", "1h30m", "1h 30m", "1.5h", "90 min", "1 Hour 30 Minutes", "5400s"},
			func(m Machine) string { return m.Timeout.String() }, "1h30m0s"},
		{"reboot", []string{"true", "True", "YES", "on", `"true"`, "1"}, func(m Machine) string { return fmt.Sprint(m.Reboot) }, "true"},
		{"reboot", []string{"false", "No", "off", "0"}, func(m Machine) string { return fmt.Sprint(m.Reboot) }, "false"},
		{"mac", []string{"52:54:00:12:34:56", "52-54-00-12-34-56", "5254.0012.3456", "525400123456"},
			func(m Machine) string { return string(m.MAC) }, "52:54:00:12:34:56"},
		{"guest", []string{"cloud-init", "Cloud-Init", "cloud_init"}, func(m Machine) string { return string(m.Guest) }, "cloud-init"},
		{"files", []string{"{/a: {content: a, mode: 0755}}", "{/a: {content: a, mode: 755}}", "{/a: {content: a, mode: 0o755}}", `{/a: {content: a, mode: "0755"}}`},
			func(m Machine) string { return fmt.Sprintf("%o", m.Files["/a"].Mode) }, "755"},
	} {
		for _, spelling := range c.spellings {
			check.Equal(t, c.key+": "+spelling, c.read(first(loadText(t, box+"    "+c.key+": "+spelling))), c.want)
		}
	}
}
