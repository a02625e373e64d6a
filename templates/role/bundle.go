package role

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/shell"
)

// Bundle is a Program's configuration of several files. They are pushed as one file, so that they change and are rolled back together.
// The program's Files must also have serving.sh, with the function serving.
type Bundle struct {
	Program Program
	// Folder is where the files are unpacked.
	Folder string
	parts  []provider.File
}

// Add adds a file.
func (b *Bundle) Add(name, content string) {
	b.parts = append(b.parts, provider.File{Name: name, Content: []byte(content)})
}

// AddPEM adds a certificate or a key, unless ref is empty.
func (b *Bundle) AddPEM(name string, texts seal.Texts, ref seal.Ref) {
	if ref != "" {
		b.Add(name, texts[ref]+"\n")
	}
}

// Digest returns a line with the hash of the files that have been added so far.
func (b *Bundle) Digest() string { return fmt.Sprintf("%x\n", sha256.Sum256(b.content())) }

func (b *Bundle) content() []byte {
	var out strings.Builder
	for _, part := range b.parts {
		out.WriteString(shell.Join("put", part.Name, string(part.Content)) + "\n")
	}
	return []byte(out.String())
}

// Prelude must start each of the service's commands. It defines the functions of bundle.sh and serving.sh.
func (b *Bundle) Prelude() string {
	return commandStart + files.Script("guest/bundle.sh") + b.Program.Files.Script("serving.sh")
}

// Service returns a service with the commands that all bundles share.
// The shell commands in beforeReload run after the files are unpacked, and may set the variables of ReloadScript.
func (b *Bundle) Service(beforeReload string, ports ...string) Service {
	p := b.Program
	path := "/etc/drover/" + p.Unit + ".bundle"
	return Service{
		Name: p.Role, Path: path, Mode: 0o600, Content: b.content(), Parts: b.parts,
		Reload: b.Prelude() + ReloadScript + shell.Join("unpack", path, b.Folder, p.User) + "\n" +
			beforeReload + shell.Join(append([]string{"reload", p.Unit}, ports...)...) + "\n",
		Active: b.Prelude() + shell.Join("unpacked", path, b.Folder) + "\nsystemctl --quiet is-enabled " + p.Unit + "\nserving\n",
	}
}
