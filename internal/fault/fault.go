// Package fault marks errors as permanent, which means that a retry cannot fix them. It also attaches a remedy: what the user can do.
package fault

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Error is a permanent error. Any other error is transient, and may be retried.
type Error struct {
	Cause error
	// Remedy says what the user can do. It may be empty.
	Remedy string
}

func (e *Error) Error() string { return e.Cause.Error() }
func (e *Error) Unwrap() error { return e.Cause }

// Permanent formats a permanent error, as fmt.Errorf does.
func Permanent(format string, args ...any) *Error {
	return &Error{Cause: fmt.Errorf(format, args...)}
}

// Try sets the remedy.
func (e *Error) Try(format string, args ...any) *Error {
	e.Remedy = fmt.Sprintf(format, args...)
	return e
}

// IsPermanent reports whether err is or wraps a permanent error.
func IsPermanent(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok
}

// Remedy returns the remedy that err carries, or "".
func Remedy(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Remedy
	}
	return ""
}

// WithRemedy returns an error's text, and then its remedy if it has one.
func WithRemedy(err error) string {
	return strings.TrimSuffix(err.Error()+": "+Remedy(err), ": ")
}

// OnHost puts a host's name before each of the errors that err joins. A host with no name is a stack's only one, and adds nothing.
func OnHost(host string, err error) error {
	if err == nil || host == "" {
		return err
	}
	var parts []error
	for _, part := range Split(err) {
		parts = append(parts, fmt.Errorf("host %s: %w", host, part))
	}
	return errors.Join(parts...)
}

// Split undoes errors.Join, including nested joins. It returns any other error as a list of one.
func Split(err error) []error {
	joined, ok := err.(interface{ Unwrap() []error })
	// fmt.Errorf with several %w has that method too, but its text is one message.
	if !ok || errors.Join(joined.Unwrap()...).Error() != err.Error() {
		return []error{err}
	}
	var all []error
	for _, part := range joined.Unwrap() {
		all = append(all, Split(part)...)
	}
	return all
}

// Busy is a transient error from a server that has said how long to wait before a retry.
type Busy struct {
	Cause error
	Wait  time.Duration
}

func (e *Busy) Error() string { return e.Cause.Error() }
func (e *Busy) Unwrap() error { return e.Cause }

// RetryAfter returns the wait that err asks for, or 0.
func RetryAfter(err error) time.Duration {
	if e, ok := errors.AsType[*Busy](err); ok {
		return e.Wait
	}
	return 0
}
