package stack

import (
	"testing"
	"time"

	"github.com/drover-vm/drover/test/check"
)

func TestHeal(t *testing.T) {
	workIn(t)
	for text, want := range map[string]*Heal{
		"":                                  nil,
		"heal: null":                        nil,
		"heal: {}":                          {Every: time.Minute, After: 3 * time.Minute},
		"heal: {every: 10s, replace: true}": {Every: 10 * time.Second, After: 3 * time.Minute, Replace: true},
	} {
		check.Equal(t, text, loadText(t, "name: dev\ngroups: {box: {image: debian-12}}\n"+text).Heal, want)
	}
}
