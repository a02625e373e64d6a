package templates

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/shell"
)

// bundle is a configuration of several files. It is pushed as one, so that they change and are rolled back together.
type bundle struct {
	program
	folder string
	files  []provider.File
}

func (b *bundle) add(name, content string) {
	b.files = append(b.files, provider.File{Name: name, Content: []byte(content)})
}

// addPEM leaves out a text that is not given.
func (b *bundle) addPEM(name string, texts seal.Texts, ref seal.Ref) {
	if ref != "" {
		b.add(name, texts[ref]+"\n")
	}
}

// digest stands for the files so far.
func (b *bundle) digest() string { return fmt.Sprintf("%x\n", sha256.Sum256(b.script())) }

func (b *bundle) script() []byte {
	var out strings.Builder
	for _, f := range b.files {
		out.WriteString(shell.Join("put", f.Name, string(f.Content)) + "\n")
	}
	return []byte(out.String())
}

func (b *bundle) path() string { return "/etc/drover/" + b.unit + ".bundle" }

// prelude starts each of the service's commands.
func (b *bundle) prelude() string {
	return commandStart + script("service/bundle.sh") + script(b.role+"/serving.sh")
}

// service has the commands that all bundles share. Its reload runs the commands in before, which may set reload.sh's variables.
func (b *bundle) service(before string, ports ...string) Service {
	return Service{
		Name: b.role, Path: b.path(), Mode: 0o600, Content: b.script(), Parts: b.files,
		Reload: b.prelude() + script("service/reload.sh") + shell.Join("unpack", b.path(), b.folder, b.user) + "\n" +
			before + shell.Join(append([]string{"reload", b.unit}, ports...)...) + "\n",
		Active: b.prelude() + shell.Join("unpacked", b.path(), b.folder) + "\nsystemctl --quiet is-enabled " + b.unit + "\nserving\n",
	}
}
