package seal

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// minWordLength is the length of the shortest value that a Scrubber masks as a whole word. It masks a Secret of any length.
const minWordLength = 4

// Scrubber masks secrets in a text that will be shared. It masks more than a Redactor, and so it also masks more harmless text:
// short values, escaped values, the passwords in the user's own configuration, and anything that looks like a secret.
type Scrubber struct {
	redactor *strings.Replacer
	// words matches the values that are too short for the redactor. It is nil if there are none.
	words *regexp.Regexp
}

// NewScrubber returns a Scrubber for the texts of several boxes.
func NewScrubber(boxes ...Texts) *Scrubber {
	known, seen := Texts{}, map[string]bool{}
	var words []string
	add := func(class Class, text string) {
		for _, form := range escapedForms(text) {
			known[Ref(string(class)+":"+form)] = form
		}
		if word := strings.TrimSpace(text); len(word) >= minWordLength && len(word) < minContentLength && !isKeyword(word) {
			words = append(words, wholeWord(word))
		}
	}
	for _, texts := range boxes {
		for ref, text := range texts {
			class := ref.Class()
			if class == Local || seen[string(class)+text] {
				continue
			}
			if seen[string(class)+text] = true; class != Code {
				add(class, text)
			}
			for _, embedded := range slices.Concat(namedSecrets(text), embeddedFiles(text)) {
				add(Content, embedded)
			}
		}
	}
	s := &Scrubber{redactor: known.Redactor()}
	if len(words) > 0 {
		s.words = regexp.MustCompile(strings.Join(slices.Compact(slices.Sorted(slices.Values(words))), "|"))
	}
	return s
}

// Scrub returns the text with its secrets masked.
func (s *Scrubber) Scrub(text string) string {
	var out strings.Builder
	// Blocks come first, because a known secret could hide the line that starts one.
	for line := range strings.Lines(s.redactor.Replace(maskBlocks(text))) {
		if line = maskBase64(maskPatterns(line)); s.words != nil {
			line = s.words.ReplaceAllLiteralString(line, Mask)
		}
		out.WriteString(line)
	}
	return out.String()
}

// isKeyword reports whether a value only switches something on or off, as in `lock_passwd: false`.
func isKeyword(value string) bool {
	return slices.Contains([]string{"true", "false", "null", "none"}, strings.ToLower(value))
}

// wholeWord returns an expression that matches the value, but not inside a longer word.
func wholeWord(value string) string {
	boundary := func(char byte) string {
		if char == '_' || '0' <= char && char <= '9' || 'a' <= char|0x20 && char|0x20 <= 'z' {
			return `\b`
		}
		return ""
	}
	return boundary(value[0]) + regexp.QuoteMeta(strings.ToValidUTF8(value, "\uFFFD")) + boundary(value[len(value)-1])
}

var xmlEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;", "'", "&apos;")

// escapedForms returns a text, and how it looks in a shell's trace, JSON, XML, HTML and a URL.
func escapedForms(text string) []string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	value := strings.TrimSpace(text)
	_ = encoder.Encode(value) // JSON can encode every string
	inJSON := strings.TrimSuffix(strings.TrimPrefix(quoted.String(), `"`), "\"\n")
	return []string{
		text, value, strings.ReplaceAll(text, "'", `'\''`), strings.ReplaceAll(text, "'", `'"'"'`), inJSON,
		doubleQuoteEscaper.Replace(text), inASCIIJSON(inJSON), inANSIQuotes(text),
		xmlEscaper.Replace(text), html.EscapeString(text), url.QueryEscape(value), url.PathEscape(value),
	}
}

// doubleQuoteEscaper writes a value as `export -p` does.
var doubleQuoteEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")

// inASCIIJSON escapes each character of a JSON string that is not ASCII, as Python does.
func inASCIIJSON(text string) string {
	var out strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit < utf8.RuneSelf {
			out.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

// inANSIQuotes writes a value as bash does between $' and ', in the C locale.
func inANSIQuotes(text string) string {
	var out strings.Builder
	for _, b := range []byte(strings.NewReplacer(`\`, `\\`, "'", `\'`, "\n", `\n`, "\t", `\t`, "\r", `\r`).Replace(text)) {
		if b < utf8.RuneSelf {
			out.WriteByte(b)
		} else {
			fmt.Fprintf(&out, `\%03o`, b)
		}
	}
	return out.String()
}

// namedSecrets returns the values in a command or a configuration that look like secrets, such as VALUE in `--token VALUE`.
// It leaves out variables and paths, which only refer to a secret.
func namedSecrets(text string) (values []string) {
	for line := range strings.Lines(text) {
		lowerCase := strings.ToLower(line)
		for _, p := range patterns {
			for _, span := range p.find(line, lowerCase) {
				if value := strings.TrimRight(line[span[0]:span[1]], ",;)}"); !reference.MatchString(value) {
					values = append(values, value)
				}
			}
		}
	}
	return values
}

var reference = regexp.MustCompile(`^(/|\$[A-Za-z_{(][^$]*$)`)

// embeddedFiles returns the files and the password lists in cloud-init's user-data or Ignition's config.
func embeddedFiles(document string) []string {
	var root yaml.Node
	if yaml.Unmarshal([]byte(document), &root) != nil {
		return nil // it is a script
	}
	return filesUnder(&root, "")
}

// filesUnder searches a node whose key, or whose list's key, is given.
func filesUnder(node *yaml.Node, key string) (texts []string) {
	for i, child := range node.Content {
		if node.Kind != yaml.MappingNode {
			texts = append(texts, filesUnder(child, key)...)
		} else if i%2 == 1 {
			texts = append(texts, filesUnder(child, node.Content[i-1].Value)...)
		}
	}
	switch value := node.Value; {
	case node.Kind != yaml.ScalarNode:
	case key == "list": // chpasswd's lines, each USER:PASSWORD
		for line := range strings.Lines(value) {
			_, password, _ := strings.Cut(line, ":")
			texts = append(texts, password)
		}
	case key == "content":
		texts = append(texts, value, decodeBase64(value))
	case key == "source" && strings.HasPrefix(value, "data:"):
		_, data, _ := strings.Cut(value, ",")
		plain, _ := url.PathUnescape(data)
		texts = append(texts, plain, decodeBase64(plain))
	}
	return texts
}

// decodeBase64 returns "" if the text is not base64.
func decodeBase64(text string) string {
	decoded, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return ""
	}
	return string(decoded)
}
