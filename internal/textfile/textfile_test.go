package textfile

import (
	"errors"
	"strings"
	"testing"

	"github.com/drover-vm/drover/test/check"
)

func TestDecodeGivesTheSameTextForEachWayToSaveIt(t *testing.T) {
	for name, data := range map[string]string{
		"UTF-8":                "é\n\uFFFD\n",
		"with a mark and CRLF": "\xef\xbb\xbfé\r\n\uFFFD\r\n",
		"with CR":              "é\r\uFFFD\r",
		"UTF-16LE":             "\xff\xfe\xe9\x00\n\x00\xfd\xff\n\x00",
		"UTF-16BE":             "\xfe\xff\x00\xe9\x00\n\xff\xfd\x00\n",
	} {
		check.Equal(t, name, check.Must(Decode([]byte(data)))(t), "é\n\uFFFD\n")
	}
}

func TestDecodeNamesTheLineThatIsNotUTF8(t *testing.T) {
	for data, want := range map[string]int{
		"\xe9":                               1,
		"\xef\xbb\xbfa\r\nb\xe9\r\nc":        2,
		"a\rb\rcut off \xc3":                 3,
		strings.Repeat("é\n", 9999) + "\xff": 10000,
	} {
		_, err := Decode([]byte(data))
		got, _ := errors.AsType[*NotUTF8Error](err)
		check.Equal(t, "the error", got, &NotUTF8Error{Line: want})
	}
}
