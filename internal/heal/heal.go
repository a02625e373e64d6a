// Package heal decides when to repair a machine, and how. It has the safety rules of healing, and does no I/O.
package heal

import "time"

// Condition is what a check has found out about a machine.
type Condition string

// The conditions.
const (
	Healthy Condition = "healthy"
	// Off is for a machine that is stopped, crashed or paused, although nobody ran `drover stop`.
	Off Condition = "off"
	// Failing is for a running machine that fails a probe, and for one whose replacement did not finish.
	Failing Condition = "failing"
	// Unknown is for a machine that the check could not see.
	Unknown Condition = "unknown"
	// LeftAlone is for a machine that only a command may change.
	LeftAlone Condition = "left alone"
)

// Seen is one machine at one check.
type Seen struct {
	Name, Group, UUID string
	Condition         Condition
	// Cause explains the condition. It is empty if there is nothing to report, as for a machine that was stopped on purpose.
	Cause string
	// Rejoins is true if the machine is healthy, but an earlier repair has left it out of service.
	Rejoins bool
	// OnlyStart is true if a replacement cannot help. That is so for a gateway, and for a machine that is paused, as in a full pool.
	OnlyStart bool
	// HalfReplaced is true if a repair has removed the old machine, and the new one has never been ready.
	HalfReplaced bool
}

// View is what one check has seen.
type View struct {
	// Paused says why no machine was checked.
	Paused string
	// Refused is true if the cause of the pause is an error that a retry is unlikely to fix, such as a wrong password.
	Refused bool
	// OnlyStarts is true if the last `up` did not finish. No probe was run, and no machine may be replaced.
	OnlyStarts bool
	// Held says why no machine may be restarted or replaced now.
	Held     string
	Machines []Seen
	// Needs lists, for each group, the other groups without which its probes may fail.
	Needs map[string][]string
}

// Action is what a repair does.
type Action string

// The actions. Rejoin puts a machine that has recovered back into service.
const (
	Start   Action = "start"
	Restart Action = "restart"
	Replace Action = "replace"
	Rejoin  Action = "rejoin"
)

// Repair is one run of the workflow Repair. Only Start and Rejoin have more than one machine.
type Repair struct {
	Action   Action   `json:"action"`
	Machines []string `json:"machines"`
	// UUID is that of the machine to restart or replace.
	UUID string `json:"uuid,omitempty"`
	// Reason is what the check saw, such as "shop-web-0: probe home: HTTP status 503".
	Reason string `json:"reason"`
}

// Outcome is how a repair has ended.
type Outcome struct {
	Repair Repair    `json:"repair"`
	Ended  time.Time `json:"ended"`
	// Skipped is true if the repair gave way to a command, or was no longer needed. It then does not count as a try.
	Skipped  bool      `json:"skipped,omitempty"`
	Failures []Failure `json:"failures,omitempty"`
}

// Failure is one reason why a repair has failed.
type Failure struct {
	Machine string `json:"machine,omitempty"`
	Text    string `json:"text"`
	// InGuest is true if the hypervisor started the machine, and the guest then did not become ready.
	InGuest bool `json:"inGuest,omitempty"`
}

// State is what a healer remembers from one check to the next. It lists no machine while all is well.
type State struct {
	Checked time.Time `json:"checked,omitzero"`
	// Paused is that of the last View. Refusals counts the checks in a row that were Refused.
	Paused   string `json:"paused,omitempty"`
	Refusals int    `json:"refusals,omitempty"`
	// Notes say which machines are unknown or left alone, and why. Unknown counts the first kind.
	Notes   []string `json:"notes,omitempty"`
	Unknown int      `json:"unknown,omitempty"`
	// Held counts the machines that a safety rule keeps from being repaired.
	Held int `json:"held,omitempty"`
	// Machines has those that have failed, or were repaired a short time ago.
	Machines []Machine `json:"machines,omitempty"`
	// Last is the latest repair that was not skipped.
	Last Try `json:"last,omitzero"`
}

// Machine is what a healer remembers of one machine.
type Machine struct {
	Name      string    `json:"name"`
	Condition Condition `json:"condition"`
	Cause     string    `json:"cause,omitempty"`
	// Since is when the machine got its condition.
	Since time.Time `json:"since"`
	// Due is the earliest time of its next repair. Next is that repair, or empty if none is planned.
	Due  time.Time `json:"due,omitzero"`
	Next Action    `json:"next,omitempty"`
	// Held says which safety rule stops its repair. In a long list, only the first machines have Cause and Held.
	Held string `json:"held,omitempty"`

	// Tries counts all its repairs, and Disruptions the restarts and replacements among them.
	Tries       int `json:"tries,omitempty"`
	Disruptions int `json:"disruptions,omitempty"`
	// FailedBoots counts the starts in a row after which its guest did not become ready.
	FailedBoots int `json:"failedBoots,omitempty"`
	// Restarted is true once a restart has got as far as the guest's boot. Replaced is true once a replacement was tried.
	Restarted bool `json:"restarted,omitempty"`
	Replaced  bool `json:"replaced,omitempty"`
}

// Failed reports whether the machine is off or failing.
func (m *Machine) Failed() bool { return m.Condition == Off || m.Condition == Failing }

// Try is a repair that has ended.
type Try struct {
	Action Action `json:"action"`
	// Machines names the first few of them, such as "shop-web-0, shop-web-1".
	Machines string    `json:"machines"`
	Reason   string    `json:"reason"`
	Ended    time.Time `json:"ended"`
	// Failure is empty if the repair has succeeded.
	Failure string `json:"failure,omitempty"`
}
