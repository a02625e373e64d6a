package stack

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"
)

// cpuTime returns the CPU time that this process has used. Unlike elapsed time, it does not grow when the machine is busy.
func cpuTime(t *testing.T) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		t.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano())
}

func repeat(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestLimitsAreRefusedQuickly(t *testing.T) {
	workIn(t)
	bomb := "x-0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 20 {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	write(t, "bomb", "#cloud-config\n"+bomb)
	write(t, "a", strings.Repeat("a", 600<<10))
	write(t, "b", strings.Repeat("b", 600<<10))
	write(t, "large", strings.Repeat("c", 1<<20+1))
	nested := func(depth int) string {
		return box + "x-deep: " + strings.Repeat("[", depth) + strings.Repeat("]", depth)
	}

	for name, c := range map[string]struct{ text, want string }{
		"file size":            {box + strings.Repeat("#", 1<<20), "stack.yaml: the file is larger than the limit of 1 MiB"},
		"a named file's size":  {box + "    password: {file: large}", "large: the file is larger than the limit of 1 MiB"},
		"nesting":              {nested(65), "stack.yaml:5: values nest deeper than the limit of 64 levels"},
		"far deeper nesting":   {nested(400_000), "stack.yaml:5: values nest deeper than the limit of 64 levels"},
		"an alias in itself":   {box + "x-a: &a [*a]", "an alias refers to itself"},
		"a merge of itself":    {box + "x-a: &a {<<: *a}", "an alias refers to itself"},
		"aliases":              {box + bomb, "exceeds the limit of 250000 values"},
		"aliases of long text": {box + "x-a: &a " + strings.Repeat("a", 500_000) + "\nx-b: [" + strings.Repeat("*a, ", 100) + "]", "exceeds the limit of 250000 values"},
		"aliases in user-data": {box + "    cloud_init: bomb", "exceeds the limit of 250000 values"},
		"a count":              {box + "    count: 1000000000", "stack.yaml:5: groups.box.count: must be from 0 to the limit of 2000"},
		"machines":             {box + "    count: 2000\n  more: {}", "stack.yaml:6: groups.more: makes the stack exceed the limit of 2000 machines"},
		"groups":               {box + repeat(2000, "  g%d: {count: 0}\n"), "exceed the limit of 2000 machines or groups"},
		"networks":             {box + "networks:\n" + repeat(257, "  n%d: {}\n"), "exceed the limit of 256 extra networks"},
		"inherited values":     {box + "    count: 2000\n    env:\n" + repeat(500, "      V%d: a\n"), "exceed the limit of 1000000 values"},
		"content":              {box + "    env: {A: {file: a}, B: {file: b}}", "exceed the limit of 1 MiB of distinct content"},
		"files in a seed":      {box + "    wait: started\n    files: {/a: {file: a}, /b: {file: b}}", "exceed the limit of 1 MiB of distinct content"},
		"commands":             {box + "    run:\n" + repeat(1001, "      - a%d\n"), "exceeds the limit of 1000 entries"},
		"outputs":              {box + "    outputs:\n" + repeat(257, "      o%d: {file: /a}\n"), "exceed the limit of 256 outputs"},
		"saved outputs":        {box + "    outputs:\n" + repeat(17, "      o%[1]d: {file: /a, save: o%[1]d}\n"), "exceed the limit of 16 saved outputs"},
		"a URI":                {box + "libvirt: {uri: qemu:///" + strings.Repeat("a", 16<<10) + "}", "libvirt.uri: must be a libvirt URI"},
		"a line":               {box + "    password: " + strings.Repeat("a", 16<<10+1), "longer than the limit of 16384 bytes"},
	} {
		start := cpuTime(t)
		got := loadError(t, c.text)
		if took := cpuTime(t) - start; !strings.Contains(got, c.want) || took > time.Second {
			t.Errorf("%s, after %s:\n got %.300s\nwant %s", name, took, got, c.want)
		}
	}
	loadText(t, nested(64))
	loadText(t, box+"    files: {/a: {file: a}, /same: {file: a}}")
}
