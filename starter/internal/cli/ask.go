package cli

import (
	"bufio"
	"context"
	"fmt"
	"strings"

	"golang.org/x/term"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/starter/internal/display"
	"github.com/drover-vm/drover/starter/internal/ops"
)

// interactive returns the options with callbacks that show progress and ask questions on the command's streams.
func (a *app) interactive(options ops.Options) ops.Options {
	show := display.Live(a.Err)
	if options.Detach {
		show = display.Lines(a.Err)
	}
	options.Ask, options.Report = a.ask, func(event ops.Event) {
		event.Text, event.Err, event.Plan = a.aim(event.Text), a.aimError(event.Err), a.aimPlan(event.Plan)
		show(event)
	}
	return options
}

// ask asks the user for consent, and returns nil for yes. With no terminal, the answer is no.
func (a *app) ask(ctx context.Context, question ops.Question) error {
	effect, flag := question.Effect, "--yes"
	if question.Allow != "" {
		flag = "--allow " + question.Allow
	}
	if !term.IsTerminal(int(a.In.Fd())) {
		return fault.Permanent("%s, and there is no terminal to ask on; nothing was changed", effect).Try("add %s to agree", flag)
	}
	fmt.Fprintf(a.Err, "\n%s. Continue? [y/N] ", strings.ToUpper(effect[:1])+effect[1:])
	answered := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.In).ReadString('\n')
		answered <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		fmt.Fprintln(a.Err)
		return ctx.Err()
	case answer := <-answered:
		if answer == "y" || answer == "yes" {
			return nil
		}
		return fault.Permanent("nothing was changed")
	}
}
