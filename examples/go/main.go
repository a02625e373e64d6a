// This program plans the stack in stack.yaml, brings it up, shows its machines, and removes it again.
// Run it beside that file, with drover on the PATH.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"

	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter"
)

func main() {
	ctx := context.Background()
	s, err := stack.Load(stack.Options{Name: "from-go"})
	if err != nil {
		log.Fatal(err)
	}
	err = use(ctx, s)
	if err := errors.Join(err, starter.Down(ctx, s, starter.Options{AllowDataLoss: true})); err != nil {
		log.Fatal(err)
	}
}

func use(ctx context.Context, s *stack.Stack) error {
	plan, err := starter.Plan(ctx, s)
	if err != nil {
		return err
	}
	log.Printf("the plan has %d changes", len(plan.Changes))

	ready, err := starter.Up(ctx, s, starter.Options{Progress: os.Stderr, Consent: keepsData})
	if err != nil {
		return err
	}
	for _, m := range ready.Machines {
		fmt.Println(m.Hostname, m.Address)
	}

	status, err := starter.Status(ctx, s)
	if err != nil {
		return err
	}
	for _, m := range status.Machines {
		log.Printf("%s is %s", m.Hostname, m.Power)
	}
	return nil
}

// keepsData agrees to a plan unless it loses data or changes someone else's stack.
func keepsData(_ context.Context, plan *starter.Preview) bool {
	return plan.OwnedBy == "" && !slices.ContainsFunc(plan.Changes, func(c starter.Change) bool { return c.Cost == starter.LosesData })
}
