package render

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
)

var (
	wordPattern  = regexp.MustCompile(`^[A-Za-z0-9_.:-]+$`)
	plainPattern = regexp.MustCompile(`^[A-Za-z0-9_.:/=,@-]+$`)
)

// Word returns a name unchanged, for a format that has no quoting. It refuses a name with characters that the format could interpret.
func Word(name string) (string, error) {
	if !wordPattern.MatchString(name) {
		return "", fault.Permanent("%q is not a valid name", name).Try("use only letters, digits, dots, hyphens and underscores")
	}
	return name, nil
}

// UnitWords quotes words as a command line in a systemd unit.
func UnitWords(words ...string) string {
	quoted := make([]string, len(words))
	for i, text := range words {
		quoted[i] = text
		if !IsPlain(text) {
			// systemd expands % and $ after it has decoded the escapes, so those two must be doubled.
			quoted[i] = `"` + strings.NewReplacer("%", "%%", "$", "$$").Replace(HexEscape(text, `"\;`)) + `"`
		}
	}
	return strings.Join(quoted, " ")
}

// HexEscape replaces each byte that is in special, or is not printable ASCII, with \xHH.
func HexEscape(text, special string) string {
	var out strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || strings.IndexByte(special, b) >= 0 {
			fmt.Fprintf(&out, `\x%02x`, b)
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}

// IsPrintable reports whether text has only printable ASCII, tabs and newlines. Such text needs no encoding in a seed.
func IsPrintable(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return (r < ' ' && r != '\n' && r != '\t') || r > '~' })
}

// IsPlain reports whether text can be one word of a configuration file without quotes.
func IsPlain(text string) bool { return plainPattern.MatchString(text) }
