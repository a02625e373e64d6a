package stack

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

func TestFilesThatDoNotFitInTheStackAreStreamed(t *testing.T) {
	dir := workIn(t)
	write(t, "first", strings.Repeat("1", maxContent*2/3))
	write(t, "second", strings.Repeat("2", maxContent*2/3))
	write(t, "large.deb", strings.Repeat("3", maxFileSize+1))
	write(t, "script.sh", "\ufeff#!/bin/sh\r\ntrue\r\n")
	check.NoError(t, os.Chmod("script.sh", 0o755))
	m := first(loadText(t, box+`    files: {/a: {file: first}, /b: {file: second}, /c: {file: first}, /d: {file: large.deb}, /e: {file: script.sh}, /f: {file: .}}
    packages: [vim, large.deb, "https://example.test/a.rpm"]
    run: [{file: script.sh}, {file: large.deb}]
`))
	var streamed, executable []string
	for _, path := range []string{"/a", "/b", "/c", "/d", "/e", "/f"} {
		if m.Files[path].Streamed {
			streamed = append(streamed, path)
		}
		if m.Files[path].Executable {
			executable = append(executable, path)
		}
	}
	check.Equal(t, "streamed files", streamed, []string{"/b", "/d", "/f"})
	check.Equal(t, "executable files", executable, []string{"/e"})
	large := filepath.Join(dir, "large.deb")
	check.Equal(t, "packages", [][]string{m.Packages, m.LocalPackages}, [][]string{{"vim", "https://example.test/a.rpm"}, {large}})
	check.Equal(t, "commands", m.Run, []Command{{Text: "#!/bin/sh\ntrue\n", Origin: "stack.yaml:7"}, {Streamed: large, Origin: "stack.yaml:7"}})
}

func TestUsingAnOutputOrdersTheGroups(t *testing.T) {
	workIn(t)
	s := loadText(t, `{name: s, defaults: {image: debian-12}, groups: {
		agent: {password: {output: server.token}}, server: {outputs: {token: {file: /etc/token}}}}}`)
	check.Equal(t, "after", first(s).After, []string{"server"})
	later, _ := first(s).Password.Deferred()
	check.Equal(t, "a value with a line end", check.Must(later.Use("word\r\n"))(t), "word")
	_, err := later.Use("two\nlines")
	check.Equal(t, "two lines are refused as a password", err != nil, true)
}
