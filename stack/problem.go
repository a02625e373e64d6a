package stack

import (
	"fmt"
	"strings"
)

// Problem is one fault in a stack file.
type Problem struct {
	// File is the file or the flag that holds the fault.
	File string `json:"file"`
	// Line is 0 where there is none, as in a flag.
	Line int `json:"line,omitempty"`
	// Key is the dotted path of the key at fault.
	Key     string `json:"key,omitempty"`
	Message string `json:"message"`
	// Image marks an entry of Stack.Missing that is an image or an ISO, which is needed only until it is in the pool.
	Image bool `json:"-"`
}

// String returns the problem as FILE:LINE: KEY: MESSAGE, less the parts that it lacks.
func (p Problem) String() string {
	place := p.File
	if p.Line > 0 {
		place = fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	if p.Key != "" {
		place += ": " + p.Key
	}
	return place + ": " + p.Message
}

// Problems is every fault found, in the order of the files.
type Problems []Problem

// Error returns a line for each problem.
func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}
