// Package systemd installs, checks and removes the user unit that starts the embedded engine with the computer.
package systemd

import (
	"crypto/sha256"
	_ "embed" // for the unit's text
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/drover-vm/drover/templates/render"
)

// Unit is the unit of one Drover home.
type Unit struct {
	Name string
	// Program is the absolute path of the drover binary.
	Program string
	// Env has the program's environment variables, each as NAME=value.
	Env []string
}

// UnitName returns the name of a home's unit.
func UnitName(home string) string {
	sum := sha256.Sum256([]byte(home))
	return fmt.Sprintf("drover-engine-%x.service", sum[:6])
}

//go:embed unit.service
var unitText string

// mark starts every unit that Drover has written. Drover changes no file without it.
const mark = "# Written by `drover engine enable`"

func (u Unit) text() string {
	return strings.NewReplacer("@ENV@", render.UnitWords(u.Env...), "@PROGRAM@", render.UnitWords(u.Program)).Replace(unitText)
}

var programWord = regexp.MustCompile(`(?m)^ExecStart=.* engine supervise' ("[^"]*"|[^" \n]+)$`)

// programIn returns the Program of a unit's text, or "" if someone has rewritten its command.
func programIn(text string) string {
	match := programWord.FindStringSubmatch(text)
	if match == nil {
		return ""
	}
	if program, err := strconv.Unquote(strings.NewReplacer("%%", "%", "$$", "$").Replace(match[1])); err == nil {
		return program
	}
	return match[1]
}
