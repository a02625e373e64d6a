package templates

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/fault"
)

var (
	wordPattern  = regexp.MustCompile(`^[A-Za-z0-9_.:-]+$`)
	plainPattern = regexp.MustCompile(`^[A-Za-z0-9_.:/=,@-]+$`)
)

// word passes a name into a format that has no quoting, and refuses one that could be read as more than a name.
func word(name string) (string, error) {
	if !wordPattern.MatchString(name) {
		return "", fault.Permanent("%q is not a name", name).Try("use only letters, digits, dots, hyphens and underscores")
	}
	return name, nil
}

// cause drops a template's line and column from the refusal of a value.
func cause(err error) error {
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		return refusal
	}
	return err
}

// haproxyWord returns text as one argument of an HAProxy directive.
func haproxyWord(text string) string {
	if plainPattern.MatchString(text) {
		return text
	}
	return `"` + hexEscape(text, `"\$`) + `"`
}

// hclString returns text as a string of HCL 1, where ${ would start a part that has no escapes.
func hclString(text string) string { return `"` + hexEscape(text, `"\$`) + `"` }

// unitWords returns a command line for a systemd unit.
func unitWords(words ...string) string {
	quoted := make([]string, len(words))
	for i, text := range words {
		quoted[i] = text
		if !plainPattern.MatchString(text) {
			// Specifiers and variables are expanded after escapes are undone.
			quoted[i] = `"` + strings.NewReplacer("%", "%%", "$", "$$").Replace(hexEscape(text, `"\;`)) + `"`
		}
	}
	return strings.Join(quoted, " ")
}

// hexEscape writes as \xHH the special bytes, and all that are not printable ASCII.
func hexEscape(text, special string) string {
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

// milliseconds rounds up, since HAProxy takes 0 to mean no limit.
func milliseconds(d time.Duration) string {
	return fmt.Sprintf("%dms", (d + time.Millisecond - 1).Milliseconds())
}

// legible reports whether text is lines of printable ASCII, which every format here carries as they are.
func legible(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return (r < ' ' && r != '\n' && r != '\t') || r > '~' })
}
