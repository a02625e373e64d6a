package display

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

func TestLabelledLinesNeverMix(t *testing.T) {
	var labels Labels
	var out strings.Builder
	web, db := labels.Writer(&out, "web-0"), labels.Writer(&out, "db")
	fmt.Fprint(web, "one ")
	fmt.Fprint(db, "a\n\nb")
	fmt.Fprint(web, "line\n")
	labels.Flush()
	check.Equal(t, "the output", out.String(), "db    | a\ndb    | \nweb-0 | one line\ndb    | b\n")

	out.Reset()
	fmt.Fprint(db, strings.Repeat("x", longestLine))
	check.Equal(t, "the length of a line that never ends", out.Len(), len("db    | \n")+longestLine)
}
