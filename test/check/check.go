// Package check has the assertions that the tests of all packages share.
package check

import (
	"reflect"
	"strings"

	"github.com/google/go-cmp/cmp"

	"github.com/drover-vm/drover/internal/fault"
)

// T is the part of testing.T that the assertions use. The T of a property test has it too.
type T interface {
	Helper()
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// NoError ends the test if err is not nil.
func NoError(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Must returns the value of a call that also returns an error, and ends the test if there is one.
// Example: text := check.Must(os.ReadFile(path))(t).
func Must[V any](value V, err error) func(T) V {
	return func(t T) V {
		t.Helper()
		NoError(t, err)
		return value
	}
}

// Equal fails the test, and prints the difference, unless got equals want. Unexported fields count.
func Equal[V any](t T, what string, got, want V) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.Exporter(func(reflect.Type) bool { return true })); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// Permanent fails the test unless err is an error that no retry can fix, and its message or its remedy contains text.
func Permanent(t T, err error, text string) {
	t.Helper()
	if !fault.IsPermanent(err) || !strings.Contains(err.Error()+"\n"+fault.Remedy(err), text) {
		t.Errorf("got %v (remedy %q), want a permanent error that says %q", err, fault.Remedy(err), text)
	}
}

// PermanentWithRemedy is Permanent for an error that must also tell the user what to do.
func PermanentWithRemedy(t T, err error, text string) {
	t.Helper()
	Permanent(t, err, text)
	if fault.Remedy(err) == "" {
		t.Errorf("%v has no remedy", err)
	}
}

// Transient fails the test unless err is an error that a retry may fix, and its message contains text.
func Transient(t T, err error, text string) {
	t.Helper()
	if err == nil || fault.IsPermanent(err) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want a transient error that says %q", err, text)
	}
}
