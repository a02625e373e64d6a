package shell_test

import (
	"flag"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/drover-vm/drover/internal/shell"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func TestAShellReadsBackEachWord(t *testing.T) {
	pieces := rapid.OneOf(
		rapid.SampledFrom([]string{"'", `"`, `\`, "$HOME", "$(echo a)", "`echo a`", "~", "*", "{a,b}", " ", "\n", "#", ";", "a=b", "%", "é"}),
		rapid.Map(rapid.ByteMin(1), func(b byte) string { return string([]byte{b}) }),
	)
	word := rapid.Map(rapid.SliceOfN(pieces, 0, 6), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(r *rapid.T) {
		words := rapid.SliceOfN(word, 1, 20).Draw(r, "words")
		for _, program := range []string{"sh", "bash"} {
			out, err := exec.Command(program, "-c", `printf '%s\0' `+shell.Join(words...)+" "+shell.JoinArgs(words...)).Output()
			if want := strings.Repeat(strings.Join(words, "\x00")+"\x00", 2); err != nil || string(out) != want {
				r.Fatalf("%s read %q, want %q: %v", program, out, want, err)
			}
		}
	})
}

func TestAFirstWordIsNeverAnAssignment(t *testing.T) {
	if out, err := exec.Command("sh", "-c", shell.Join("a=b", "true")).CombinedOutput(); err == nil {
		t.Errorf("the shell ran the second word: %s", out)
	}
}
