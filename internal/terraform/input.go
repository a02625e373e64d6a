package terraform

import (
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/drover-vm/drover/internal/fault"
)

// input is a variable, or a field or an item of one. It may be unset. Its methods read the value as a given type, with Terraform's
// conversion rules. They also record which parts were read, so that Convert can warn about the unknown ones.
type input struct {
	variable
	path   string
	report *report
	// parts are the fields or the items. The map is nil until one of them is requested.
	parts map[string]*input
	read  bool
}

// report collects the warnings and errors of a conversion or an import.
type report struct {
	warnings []string
	problems []error
}

func (r *report) warn(format string, args ...any) {
	r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
}

// newInput returns the variables as the fields of one input.
func newInput(vars *variables, r *report) *input {
	root := &input{report: r, parts: map[string]*input{}}
	for name, v := range vars.byName {
		root.parts[name] = &input{variable: v, path: name, report: r}
	}
	return root
}

func (in *input) given() bool { return !in.value.IsNull() }

func (in *input) label() string {
	if in.from == "" {
		return in.path
	}
	return in.from + ": " + in.path
}

func (in *input) warn(format string, args ...any) {
	in.report.warn("%s %s", in.label(), fmt.Sprintf(format, args...))
}

// refuse records an error about the value, and unsets it. The error never quotes the value, which may be a secret.
func (in *input) refuse(what string) {
	in.report.problems = append(in.report.problems, fault.Permanent("%s %s", in.label(), what))
	in.value = cty.NilVal
}

// as converts the value to a string, a number or a bool. It returns false if the value is unset or cannot be converted.
func (in *input) as(t cty.Type, want string) (cty.Value, bool) {
	if !in.given() {
		return cty.NilVal, false
	}
	value, err := convert.Convert(in.value, t)
	if err != nil {
		in.refuse("must be " + want)
	}
	return value, err == nil
}

func (in *input) text(fallback string) string {
	value, ok := in.as(cty.String, "a string")
	if !ok {
		return fallback
	}
	return value.AsString()
}

// required reads a string that must be set. If the string is empty, it warns and returns placeholder.
func (in *input) required(placeholder string) string {
	text := in.text("")
	if text == "" {
		in.warnMissing(placeholder)
		return placeholder
	}
	return text
}

func (in *input) warnMissing(placeholder string) {
	if placeholder == "" {
		in.warn("is required, but empty: it is left out")
	} else {
		in.warn("is required, but empty: %s is used instead", placeholder)
	}
}

// integer reads a whole number that is not negative, such as a count or a size.
func (in *input) integer(fallback int64) int64 {
	const want = "a whole number, and not negative"
	value, ok := in.as(cty.Number, want)
	if !ok {
		return fallback
	}
	n, accuracy := value.AsBigFloat().Int64()
	if accuracy != big.Exact || n < 0 {
		in.refuse("must be " + want)
		return fallback
	}
	return n
}

func (in *input) requiredInteger(placeholder int64) int64 {
	if !in.given() {
		in.warnMissing(fmt.Sprint(placeholder))
	}
	return in.integer(placeholder)
}

// number reads a number. It returns 0 if the value is unset.
func (in *input) number() float64 {
	value, ok := in.as(cty.Number, "a number")
	if !ok {
		return 0
	}
	n, _ := value.AsBigFloat().Float64()
	return n
}

func (in *input) boolean(fallback bool) bool {
	value, ok := in.as(cty.Bool, "true or false")
	if !ok {
		return fallback
	}
	return value.True()
}

// collection returns the value as a list or a map. It returns false if the value is unset, or if fits rejects its type.
func (in *input) collection(fits func(cty.Type) bool, want string) (cty.Value, bool) {
	if in.raw {
		value, err := parseRaw(in.value.AsString(), in.path)
		if in.value, in.raw = value, false; err != nil {
			in.refuse("must be " + want)
		}
	}
	if in.given() && !fits(in.value.Type()) {
		in.refuse("must be " + want)
	}
	return in.value, in.given()
}

func (in *input) part(key, path string, value cty.Value) *input {
	in.parts[key] = &input{variable: variable{value: value, from: in.from}, path: path, report: in.report}
	return in.parts[key]
}

// names lists the fields of a map or an object, sorted.
func (in *input) names() []string {
	if in.parts == nil {
		in.parts = map[string]*input{}
		if value, ok := in.collection(cty.Type.IsObjectType, `a map, such as {name = "value"}`); ok {
			for name, field := range value.AsValueMap() {
				in.part(name, in.path+"."+name, field)
			}
		}
	}
	return slices.Sorted(maps.Keys(in.parts))
}

// at returns a field of a map or an object.
func (in *input) at(name string) *input {
	if in.parts == nil {
		in.names()
	}
	field := in.parts[name]
	if field == nil {
		return &input{variable: variable{from: in.from}, path: strings.TrimPrefix(in.path+"."+name, "."), report: in.report}
	}
	field.read = true
	return field
}

// items returns the items of a list.
func (in *input) items() []*input {
	value, ok := in.collection(cty.Type.IsTupleType, `a list, such as ["one", "two"]`)
	if !ok {
		return nil
	}
	in.parts = map[string]*input{}
	items := make([]*input, value.LengthInt())
	for i, item := range value.AsValueSlice() {
		items[i] = in.part(fmt.Sprint(i), fmt.Sprintf("%s[%d]", in.path, i), item)
		items[i].read = true
	}
	return items
}

// texts reads a list of strings, leaving out the empty ones.
func (in *input) texts(fallback ...string) []string {
	var texts []string
	for _, item := range in.items() {
		if text := strings.TrimSpace(item.text("")); text != "" {
			texts = append(texts, text)
		}
	}
	if !in.given() {
		return fallback
	}
	return texts
}

// drop warns that the value is not copied to the stack file, and says why. It does not warn about an unset or empty value.
func (in *input) drop(why string) {
	if in.given() && !in.value.RawEquals(cty.StringVal("")) {
		in.warn("is not carried over: %s", why)
	}
}

// ignore suppresses the warnings about this input's unread parts.
func (in *input) ignore() { in.parts = map[string]*input{} }

// unread lists the variables and fields that the converter never read.
func (in *input) unread() []*input {
	var all []*input
	for _, name := range slices.Sorted(maps.Keys(in.parts)) {
		if part := in.parts[name]; part.read {
			all = append(all, part.unread()...)
		} else {
			all = append(all, part)
		}
	}
	return all
}
