package record

import "github.com/drover-vm/drover/internal/spec"

// HealOperation is the Operation of a lease that a repair holds. Such a holder gives way to any command.
const HealOperation = "heal"

// Healing says which workflow may repair a stack's machines, and which repairs are unfinished.
type Healing struct {
	Settings spec.Heal `json:"settings" since:"2"`
	// ID is new at each `up`. A healer that has another ID ends, so it can never act on an older stack file.
	ID string `json:"id" since:"2"`
	// By is the user and host that ran that `up`, and Workflow is its workflow ID.
	By       string `json:"by,omitempty" since:"2"`
	Workflow string `json:"workflow,omitempty" since:"2"`
	// Digest identifies the stack file of that `up`. Applied is true once an `up` of the same file has succeeded.
	Digest  string `json:"digest" since:"2"`
	Applied bool   `json:"applied,omitempty" since:"2"`
	// Repairing has the hostnames of the machines that a repair has taken out of service, and has not put back yet.
	Repairing []string `json:"repairing,omitempty" since:"2"`
	// Replacing has those of them whose Replaces was set by a repair, and not by a command.
	Replacing []string `json:"replacing,omitempty" since:"2"`
}
