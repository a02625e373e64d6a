// Package cloudinit reads user-data and network-config the way that cloud-init does. The stack file's checks and the templates share it.
//
// Nothing here does I/O. No message quotes a value from a file, because it may be a secret.
package cloudinit

import (
	"fmt"
	"strings"
)

// Type is the MIME type of a part of user-data.
type Type string

// The types that cloud-init has a handler for, and Message, which is a whole MIME message.
const (
	Config      Type = "text/cloud-config"
	Archive     Type = "text/cloud-config-archive"
	Patch       Type = "text/cloud-config-jsonp"
	Script      Type = "text/x-shellscript"
	PerBoot     Type = "text/x-shellscript-per-boot"
	PerInstance Type = "text/x-shellscript-per-instance"
	PerOnce     Type = "text/x-shellscript-per-once"
	Boothook    Type = "text/cloud-boothook"
	Include     Type = "text/x-include-url"
	IncludeOnce Type = "text/x-include-once-url"
	Handler     Type = "text/part-handler"
	Jinja       Type = "text/jinja2"
	Message     Type = "message/rfc822"
)

type start struct {
	prefix string
	Type
}

// starts is cloud-init's INCLUSION_TYPES_MAP. A prefix comes after the longer ones that start with it.
var starts = []start{
	{"#cloud-config-archive", Archive}, {"#cloud-config-jsonp", Patch}, {"#cloud-config", Config}, {"#cloud-boothook", Boothook},
	{"#include-once", IncludeOnce}, {"#include", Include}, {"#part-handler", Handler}, {"#!", Script}, {"## template: jinja", Jinja},
	{string(PerBoot), PerBoot}, {string(PerInstance), PerInstance}, {string(PerOnce), PerOnce},
}

// TypeOf returns the type of a whole file of user-data, or "" if cloud-init would ignore the file.
func TypeOf(text string) Type {
	if byStart := typeByStart(text); byStart != "" {
		return byStart
	}
	if strings.Contains(strings.ToLower(text[:min(len(text), 4096)]), "mime-version:") && headerLine.MatchString(text) {
		return Message
	}
	return ""
}

func typeByStart(text string) Type {
	text = strings.TrimSpace(text)
	for _, s := range starts {
		if len(text) >= len(s.prefix) && strings.EqualFold(text[:len(s.prefix)], s.prefix) {
			return s.Type
		}
	}
	return ""
}

// BuildsConfigInGuest reports whether a file of this type may give cloud-config that is known only in the guest.
func (t Type) BuildsConfigInGuest() bool {
	switch t {
	case Archive, Patch, Include, IncludeOnce, Jinja, Message:
		return true
	}
	return false
}

// Finding is a remark about a line of a file. It is also an error.
type Finding struct {
	// Line is 0 if the remark is about the whole file.
	Line    int
	Message string
}

func found(line int, format string, args ...any) *Finding {
	return &Finding{line, fmt.Sprintf(format, args...)}
}

func (f *Finding) Error() string {
	if f.Line == 0 {
		return f.Message
	}
	return fmt.Sprintf("line %d: %s", f.Line, f.Message)
}
