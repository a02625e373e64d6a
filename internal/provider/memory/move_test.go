package memory_test

import (
	"testing"

	"github.com/drover-vm/drover/internal/provider/memory"
	pt "github.com/drover-vm/drover/test/providertest"
)

func TestMoveContract(t *testing.T) {
	pt.RunMoves(t, func(*testing.T) (source, target pt.Subject) {
		a, b := memory.New(), memory.New()
		return pt.Subject{Store: a, Driver: a}, pt.Subject{Store: b, Driver: b}
	})
}
