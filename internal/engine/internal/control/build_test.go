package control

import (
	"testing"
	"time"
)

func TestANewerFormatWinsRegardlessOfFileDates(t *testing.T) {
	copiedToday := Build{ID: "old", Modified: time.Now()}
	packagedLastWeek := Build{ID: "new", Modified: time.Now().AddDate(0, 0, -7), Format: 2}
	if !packagedLastWeek.Supersedes(copiedToday) || copiedToday.Supersedes(packagedLastWeek) {
		t.Error("the files' dates decided between two formats")
	}
	rebuilt := Build{ID: "newer", Modified: time.Now(), Format: 2}
	if !rebuilt.Supersedes(packagedLastWeek) || packagedLastWeek.Supersedes(rebuilt) {
		t.Error("the files' dates did not decide within one format")
	}
}
