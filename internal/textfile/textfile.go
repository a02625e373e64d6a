// Package textfile reads the text files that users write: stack files, Terraform variables and the like.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadBytes reads a file of up to limit MiB. Its errors do not contain the path, which the caller adds.
func ReadBytes(path string, limit int) ([]byte, error) {
	data, err := readUpTo(path, int64(limit)<<20+1)
	if err != nil {
		return nil, err
	}
	if len(data) > limit<<20 {
		return nil, fmt.Errorf("the file is larger than the limit of %d MiB", limit)
	}
	return data, nil
}

// ReadSettings reads a file of settings or certificates. Its errors contain the path, as those of os.ReadFile do.
func ReadSettings(path string) ([]byte, error) {
	data, err := ReadBytes(path, 16)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return data, nil
}

// NotUTF8Error says that a file has a byte that is not valid UTF-8, as one saved in Latin-1 may.
type NotUTF8Error struct{ Line int }

func (*NotUTF8Error) Error() string { return "the text is not UTF-8: save the file as UTF-8" }

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Decode returns a file's text with LF line ends and no byte-order mark. It accepts UTF-8, and UTF-16 with a byte-order mark.
func Decode(data []byte) (string, error) {
	// After an error, valid has the text before the bad byte.
	valid, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), data)
	if bytes.IndexByte(valid, 0) >= 0 {
		return "", errors.New("the file is binary, UTF-32, or UTF-16 with no byte-order mark: save it as UTF-8")
	}
	text := lineEnds.Replace(string(valid))
	if err != nil {
		return "", &NotUTF8Error{Line: strings.Count(text, "\n") + 1}
	}
	return text, nil
}
