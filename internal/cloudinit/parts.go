package cloudinit

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"io"
	"mime/quotedprintable"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// The guest gets a MIME message or an archive unchanged. Drover takes them apart only to check them.

// Part is one piece of user-data.
type Part struct {
	// Type is "" if the part has none that cloud-init can find.
	Type       Type
	Name, Body string
	// Line is the line of the file on which Body starts. If Encoded is true, Body's lines are not lines of the file.
	Line    int
	Encoded bool
}

// LineInFile converts a line of the part's body to a line of the file.
func (p Part) LineInFile(line int) int {
	if p.Encoded || line == 0 {
		return p.Line
	}
	return p.Line + line - 1
}

// maxUnpacked limits what a compressed file or part may grow to.
const maxUnpacked = 1 << 20

// IsGzip reports whether data starts as a gzip file does.
func IsGzip(data string) bool { return strings.HasPrefix(data, "\x1f\x8b") }

// Gunzip decompresses user-data.
func Gunzip(data string) (string, error) {
	var text []byte
	reader, err := gzip.NewReader(strings.NewReader(data))
	if err == nil {
		text, err = io.ReadAll(io.LimitReader(reader, maxUnpacked+1))
	}
	switch {
	case err != nil:
		return "", errors.New("its gzip data is damaged")
	case len(text) > maxUnpacked:
		return "", errors.New("after decompression, it is larger than the limit of 1 MiB")
	}
	return string(text), nil
}

// maxNesting limits how deep MIME messages may be nested.
const maxNesting = 16

var (
	headerLine = regexp.MustCompile(`^(From |[!-9;-~]*:|[\t ])`)
	gzipType   = regexp.MustCompile(`^application/(gzip(-compressed|ped)?|x-(compress(ed)?|gunzip|gzip(-compressed)?))$`)
	parameter  = regexp.MustCompile(`;\s*([\w-]+)\s*=\s*(?:"([^"]*)"|([^;]*))`)
)

// MessageParts returns the parts of a MIME message. It is as lenient as Python's parser, which cloud-init uses:
// the last boundary and the empty line after the headers may be missing. Go's parser refuses both, and gives no line numbers.
func MessageParts(text string) ([]Part, error) {
	return messageParts(slices.Collect(strings.Lines(text)), 1, 0)
}

func messageParts(lines []string, first, depth int) ([]Part, error) {
	if depth > maxNesting {
		return nil, found(first, "MIME messages nest deeper than the limit of %d levels", maxNesting)
	}
	headers, length := readHeaders(lines)
	body, bodyLine := lines[length:], first+length
	mime, _, _ := strings.Cut(strings.ToLower(headers["content-type"]), ";")
	if mime = strings.TrimSpace(mime); !strings.HasPrefix(mime, "multipart/") {
		part, err := leafPart(Type(mime), headers, strings.Join(body, ""), bodyLine)
		return []Part{part}, err
	}

	boundary, starts, end := "--"+parameterOf(headers["content-type"], "boundary"), []int{}, len(body)
	for i, line := range body {
		if line = strings.TrimRight(line, " \t\r\n"); line == boundary {
			starts = append(starts, i)
		} else if line == boundary+"--" {
			end = i
			break
		}
	}
	if len(starts) == 0 {
		return nil, found(first, "no line has the boundary that Content-Type names, so cloud-init would find no part")
	}
	var parts []Part
	for i, stop := range append(slices.Clone(starts[1:]), end) {
		inner, err := messageParts(body[starts[i]+1:stop], bodyLine+starts[i]+1, depth+1)
		if err != nil {
			return nil, err
		}
		parts = append(parts, inner...)
	}
	return parts, nil
}

// readHeaders returns the first value of each header by its lower-case name, and the number of lines before the body.
func readHeaders(lines []string) (headers map[string]string, length int) {
	var unfolded []string
	for ; length < len(lines) && headerLine.MatchString(lines[length]); length++ {
		if line := lines[length]; len(unfolded) > 0 && (line[0] == ' ' || line[0] == '\t') {
			unfolded[len(unfolded)-1] += line
		} else {
			unfolded = append(unfolded, line)
		}
	}
	if length < len(lines) && strings.TrimSpace(lines[length]) == "" {
		length++
	}
	headers = map[string]string{}
	for _, line := range slices.Backward(unfolded) {
		name, value, _ := strings.Cut(line, ":")
		headers[strings.ToLower(name)] = strings.TrimSpace(value)
	}
	return headers, length
}

func parameterOf(header, name string) string {
	for _, match := range parameter.FindAllStringSubmatch(header, -1) {
		if strings.EqualFold(match[1], name) {
			return strings.TrimSpace(match[2] + match[3])
		}
	}
	return ""
}

func leafPart(mime Type, headers map[string]string, body string, line int) (Part, error) {
	part := Part{Type: mime, Name: parameterOf(headers["content-disposition"], "filename"), Body: body, Line: line}
	var decoder io.Reader
	switch strings.ToLower(headers["content-transfer-encoding"]) {
	case "base64":
		decoder = base64.NewDecoder(base64.RawStdEncoding, strings.NewReader(strings.ReplaceAll(notBase64.ReplaceAllString(body, ""), "=", "")))
	case "quoted-printable":
		decoder = quotedprintable.NewReader(strings.NewReader(body))
	}
	if decoder != nil {
		var decoded bytes.Buffer
		_, _ = decoded.ReadFrom(decoder) // Python also keeps what it could decode.
		part.Body, part.Encoded = decoded.String(), true
	}
	if gzipType.MatchString(string(mime)) {
		var err error
		if part.Body, err = Gunzip(part.Body); err != nil {
			return part, found(line, "%v", err)
		}
		part.Type = ""
	}
	switch byStart := typeByStart(part.Body); {
	case part.Type == "" || part.Type == "text/plain" || part.Type == "text/x-not-multipart":
		part.Type = byStart
	case part.Type == Script && byStart != "":
		part.Type = byStart
	}
	return part, nil
}

// ArchiveParts returns the parts of a resolved #cloud-config-archive.
func ArchiveParts(archive *yaml.Node) ([]Part, error) {
	if !IsNull(archive) && archive.Kind != yaml.SequenceNode {
		return nil, found(archive.Line, "a #cloud-config-archive must be a YAML list of parts")
	}
	var parts []Part
	for _, entry := range Items(archive) {
		content := entry
		if entry.Kind == yaml.MappingNode {
			content = Get(entry, "content")
		}
		if content != nil && content.Kind != yaml.ScalarNode {
			return nil, found(content.Line, "the content of a part must be text: write `content: |` before it")
		}
		if IsNull(content) || content.Tag == "!!binary" {
			continue
		}
		part := Part{Type: Type(textOf(Get(entry, "type"))), Name: textOf(Get(entry, "filename")), Body: content.Value, Line: content.Line, Encoded: true}
		if content.Style&yaml.LiteralStyle != 0 {
			part.Line, part.Encoded = content.Line+1, false
		}
		part.Type = cmp.Or(part.Type, typeByStart(part.Body), Config)
		if part.Type == Include || part.Type == IncludeOnce || part.Type == Archive {
			part.Type = "" // cloud-init does not expand these inside an archive.
		}
		parts = append(parts, part)
	}
	return parts, nil
}

// Unusable says why cloud-init would ignore a part or fail on it, or returns nil. The line is one of the part's body.
// It does not look inside a cloud-config.
func (p Part) Unusable() *Finding {
	switch {
	case strings.TrimSpace(p.Body) == "":
	case !slices.ContainsFunc(starts, func(s start) bool { return s.Type == p.Type }):
		return found(1, "cloud-init ignores this part, unless a part handler takes it: give it a type such as %s or %s", Config, Script)
	case !utf8.ValidString(p.Body):
		return found(1, "cloud-init cannot read this part, because it is not UTF-8")
	case p.Type == Script && !strings.HasPrefix(p.Body, "#!"):
		return found(1, "cloud-init cannot run a script unless its very first characters are #!")
	case p.Type == Jinja && !jinjaHeader.MatchString(p.Body):
		return found(1, "cloud-init ignores a template unless its very first line is `## template: jinja`")
	}
	return nil
}

var jinjaHeader = regexp.MustCompile(`^(?i)##[ \t]*template:[ \t]*jinja[ \t\r]*(\n|$)`)
