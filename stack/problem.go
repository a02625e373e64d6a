package stack

import (
	"fmt"
	"strings"
)

// Problem is one error in a stack file.
type Problem struct {
	// File is the file or the flag that has the error.
	File string `json:"file"`
	// Line is 0 if there is no line number, as for a flag.
	Line int `json:"line,omitempty"`
	// Key is the dotted path of the invalid key.
	Key     string `json:"key,omitempty"`
	Message string `json:"message"`
	// Image is true for an entry of Stack.Missing that is an image or an ISO. Such a file is not needed once it is in the storage pool.
	Image bool `json:"-"`
}

// String returns the problem as FILE:LINE: KEY: MESSAGE. It omits LINE and KEY if they are not set.
func (p Problem) String() string {
	location := p.File
	if p.Line > 0 {
		location = fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	if p.Key != "" {
		location += ": " + p.Key
	}
	return location + ": " + p.Message
}

// Problems lists every error that was found, in the order of the files.
type Problems []Problem

// Error returns a line for each problem.
func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}
