package templates

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/cloudinit"
	"github.com/drover-vm/drover/templates/render"
)

// mergeHandler adds up the entries of `cloud_init` in the guest. cloud-init alone cannot: a cloud-config that it
// fetches for an #include replaces the lists before it, and no merge rule both appends lists and replaces numbers.
//
//go:embed cloudmerge.py
var mergeHandler string

// endOfEntry is the empty part that tells mergeHandler where an entry of `cloud_init` ends.
const endOfEntry mimePart = "Content-Type: text/x-drover-end-of-entry\r\n\r\n"

// mimePart is a part of a multipart message, with its headers.
type mimePart string

// entryPart returns an entry of `cloud_init` as a part, with its text unchanged.
func entryPart(number int, kind cloudinit.Type, text string) mimePart {
	if kind == cloudinit.Message {
		return mimePart(text)
	}
	// Scripts run in the order of their names, which puts these between Drover's setup and runcmd.
	return newPart(kind, fmt.Sprintf("cloud-init-%03d", number), text, joinLists("append"))
}

// ownPart returns Drover's cloud-config as a part. It must be the last, so that no other part can replace it.
func ownPart(config string) mimePart {
	return newPart(cloudinit.Config, "drover.yaml", config, joinLists("prepend"), "Drover-Part: own")
}

// joinLists returns the header that joins a part's lists with those of earlier parts. It matters only if mergeHandler cannot be loaded.
func joinLists(how string) string {
	return "Merge-Type: list(" + how + ")+dict(no_replace,recurse_list)+str()"
}

func newPart(kind cloudinit.Type, name, body string, headers ...string) mimePart {
	headers = append(headers, "Content-Type: "+string(kind)+`; charset="utf-8"`, `Content-Disposition: attachment; filename="`+name+`"`)
	if !render.IsPrintable(body) {
		headers = append(headers, "Content-Transfer-Encoding: base64")
		lines := slices.Collect(slices.Chunk(base64.StdEncoding.AppendEncode(nil, []byte(body)), 76))
		body = string(bytes.Join(lines, []byte("\n")))
	}
	slices.Sort(headers)
	return mimePart(strings.Join(headers, "\r\n") + "\r\n\r\n" + body)
}

// multipartMessage joins parts. It does not use mime/multipart, which cannot copy a part together with its own headers.
func multipartMessage(parts []mimePart) []byte {
	boundary := fmt.Sprintf("drover-%.16x", sha256.Sum256(fmt.Append(nil, parts))) // No part can contain its own hash.
	out := fmt.Appendf(nil, "Content-Type: multipart/mixed; boundary=%q\r\nMIME-Version: 1.0\r\n\r\n", boundary)
	for _, part := range parts {
		out = fmt.Appendf(out, "--%s\r\n%s\r\n", boundary, part)
	}
	return fmt.Appendf(out, "--%s--\r\n", boundary)
}
