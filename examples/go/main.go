// This program brings up the stack in stack.yaml, lists its machines, and removes it again. Run it beside that file,
// with drover on the PATH.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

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
	ready, err := starter.Up(ctx, s, starter.Options{Progress: os.Stderr})
	if err != nil {
		return err
	}
	for _, m := range ready.Machines {
		fmt.Println(m.Hostname, m.Address)
	}
	return nil
}
