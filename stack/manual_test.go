package stack

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/drover-vm/drover/examples"
)

func validateWithSchema(t *testing.T, text string) error {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	source, err := jsonschema.UnmarshalJSON(strings.NewReader(string(Schema())))
	var value any
	if err := errors.Join(err, compiler.AddResource("urn:stack", source), yaml.Unmarshal([]byte(text), &value)); err != nil {
		t.Fatal(err)
	}
	return compiler.MustCompile("urn:stack").Validate(value)
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestExamples(t *testing.T) {
	workIn(t)
	if !slices.Contains(examples.Names(), "single") {
		t.Fatalf("the examples are %q", examples.Names())
	}
	for _, name := range examples.Names() {
		t.Run(name, func(t *testing.T) {
			text, err := examples.Read(name)
			if err := errors.Join(err, validateWithSchema(t, string(text))); err != nil {
				t.Error(err)
			}
			loadText(t, string(text))
		})
	}
}

func TestTheSchemaRejectsInvalidKeys(t *testing.T) {
	for _, keys := range []string{"memroy: 1GiB", "memory: 4096", "cpus: 0", "firmware: efi", "password: {value: a}", "disks: {a b: 1GiB}"} {
		if validateWithSchema(t, box+"    "+keys) == nil {
			t.Errorf("the schema accepts %q", keys)
		}
	}
}

// A whole stack file is a yaml block with both `name:` and `groups:` at the start of a line.
func TestStackFilesInTheManual(t *testing.T) {
	pages, _ := filepath.Glob("../docs/*.md")
	top, _ := filepath.Glob("../*.md")
	found := 0
	for _, page := range append(pages, top...) {
		for _, block := range regexp.MustCompile("(?ms)^```ya?ml(\n.*?)^```").FindAllStringSubmatch(read(t, page), -1) {
			if text := block[1]; strings.Contains(text, "\nname:") && strings.Contains(text, "\ngroups:") {
				found++
				t.Run(filepath.Base(page), func(t *testing.T) {
					workIn(t)
					write(t, DefaultFile, text[1:])
					_, err := Load(Options{})
					problems, _ := errors.AsType[Problems](err)
					// Ignore missing files: the reader supplies the files that an example refers to.
					problems = slices.DeleteFunc(problems, func(p Problem) bool { return strings.HasSuffix(p.Message, syscall.ENOENT.Error()) })
					if err := validateWithSchema(t, text); err != nil || len(problems) > 0 {
						t.Errorf("%s\n%v\n%v", text, problems, err)
					}
				})
			}
		}
	}
	if found == 0 {
		t.Error("the manual has no whole stack file")
	}
}

func TestTheReferenceNamesEveryKey(t *testing.T) {
	page := read(t, "../docs/stack-file.md")
	for _, typ := range []reflect.Type{
		fileType, groupType, networkType, imageType, reflect.TypeFor[Libvirt](), reflect.TypeFor[SSH](), reflect.TypeFor[Inventory](),
		reflect.TypeFor[Disk](), reflect.TypeFor[NIC](), reflect.TypeFor[File](), reflect.TypeFor[Probe](), reflect.TypeFor[OpenStack](), reflect.TypeFor[Server](),
		reflect.TypeFor[Bake](), reflect.TypeFor[Host](), reflect.TypeFor[Gateway](),
	} {
		for _, key := range keysOf(typ) {
			if !regexp.MustCompile("[`.]" + key + "[`.]").MatchString(page) {
				t.Errorf("docs/stack-file.md does not name %s's key %s", typ.Name(), key)
			}
		}
	}
}
