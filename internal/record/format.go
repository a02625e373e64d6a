package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/google/uuid"

	"github.com/drover-vm/drover/internal/fault"
)

// Version is the newest format of Record, Lease, Progress and CachedImage.
//
// A field that was added after format 1 has a tag that names its format, such as `since:"2"`.
// A document is stored in the oldest format that has all the fields it uses.
// So an older Drover refuses a document only if it would lose some of its data.
const Version = 2

// ErrDamaged marks a document that no Drover can read.
var ErrDamaged = errors.New("it is damaged")

// Stored is a document that Drover keeps on the hypervisor.
type Stored interface {
	Record | Lease | Progress | CachedImage
}

// Encode returns a document as it is stored: a JSON object that starts with its format's version.
func Encode[T Stored](doc *T) string {
	text, err := json.Marshal(doc)
	if err != nil {
		panic(err) // JSON can encode every value of these types.
	}
	fields := string(text[1:])
	if fields != "}" {
		fields = "," + fields
	}
	return fmt.Sprintf(`{"version":%d%s`, formatOf(reflect.ValueOf(doc)), fields)
}

// formatOf returns the oldest format that has every field that is set in v.
func formatOf(v reflect.Value) int {
	format := 1
	switch v.Kind() {
	case reflect.Pointer:
		return formatOf(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			format = max(format, formatOf(v.Index(i)))
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && !value.IsZero() {
				since, _ := strconv.Atoi(field.Tag.Get("since")) // a field of format 1 has no tag
				format = max(format, since, formatOf(value))
			}
		}
	}
	return format
}

// Decode reads a stored document. It refuses one in a newer format, and one with a field that it does not know:
// saving such a document again would drop data.
func Decode[T Stored](text string) (*T, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(text), &fields); err != nil {
		return nil, Damaged(err)
	}
	version, err := strconv.Atoi(string(fields["version"]))
	switch {
	case err != nil || version < 1:
		return nil, Damaged(errors.New("it has no valid format version"))
	case version > Version:
		return nil, fault.Permanent("it is in format %d, and this Drover reads up to format %d", version, Version).Try("upgrade Drover")
	}
	delete(fields, "version")
	body, err := json.Marshal(fields)
	if err != nil {
		return nil, Damaged(err)
	}
	doc, strict := new(T), json.NewDecoder(bytes.NewReader(body))
	strict.DisallowUnknownFields()
	unknown := strict.Decode(doc)
	if unknown == nil {
		return doc, nil
	}
	if err := json.Unmarshal(body, new(T)); err != nil {
		return nil, Damaged(err)
	}
	return nil, fault.Permanent("a newer Drover wrote it: %w", unknown).Try("upgrade Drover")
}

// DecodeRecord decodes the record that is stored under a stack's name. It also checks the fields that every reader relies on.
func DecodeRecord(stack, text string) (*Record, error) {
	rec, err := Decode[Record](text)
	if err != nil {
		return nil, err
	}
	if rec.Stack != stack || rec.ID == "" {
		return nil, Damaged(errors.New("it lacks the stack's name or ID"))
	}
	if len(rec.Gateways) > 0 && rec.Tunnel == nil {
		return nil, Damaged(errors.New("it has gateways, but no tunnel"))
	}
	for _, m := range rec.WithGateways() {
		if uuid.Validate(m.UUID) != nil || len(m.NICs) == 0 || slices.ContainsFunc(m.NICs, func(nic NIC) bool { return rec.Network(nic.Network) == nil }) {
			return nil, Damaged(fmt.Errorf("machine %q lacks its UUID or its network", m.Hostname))
		}
	}
	return rec, nil
}

// Damaged returns the error for a document that cannot be read because of err.
func Damaged(err error) error { return fault.Permanent("%w: %w", ErrDamaged, err) }
