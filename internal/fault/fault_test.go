package fault_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/test/check"
)

func TestSplitTakesApartOnlyAJoin(t *testing.T) {
	sentence := fmt.Errorf("%w: %w", errors.New("no answer"), errors.New("refused"))
	var texts []string
	for _, part := range fault.Split(errors.Join(errors.New("a"), errors.Join(sentence, errors.New("b")))) {
		texts = append(texts, part.Error())
	}
	check.Equal(t, "the parts", texts, []string{"a", "no answer: refused", "b"})
}

func TestEachErrorOfAHostKeepsItsRemedy(t *testing.T) {
	err := errors.Join(fault.Permanent("full").Try("free some space"), errors.New("slow"))
	var texts []string
	for _, part := range fault.Split(fault.OnHost("kvm1", err)) {
		texts = append(texts, fault.WithRemedy(part))
	}
	check.Equal(t, "the parts", texts, []string{"host kvm1: full: free some space", "host kvm1: slow"})
	check.Equal(t, "the text with no name", fault.OnHost("", err).Error(), "full\nslow")
	check.NoError(t, fault.OnHost("kvm1", nil))
}
