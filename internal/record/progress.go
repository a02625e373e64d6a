package record

import (
	"maps"
	"net/netip"
	"slices"
)

// Progress is how far a machine got. It is stored with the machine, and only that machine's steps write it.
type Progress struct {
	// Address is the primary address, if it had to be discovered after boot.
	Address netip.Addr `json:"address,omitzero"`
	// Answered is true once Drover has logged in. An older Drover set it only if it waited for SSH and not for first boot.
	Answered bool `json:"answered,omitempty"`
	// Provisioned is true if first boot succeeded. Failed says why it failed. Neither changes once it is set.
	Provisioned bool   `json:"provisioned,omitempty"`
	Failed      string `json:"failed,omitempty"`
	// RebootFrom is the guest's boot ID before its reboot. A different boot ID shows that the reboot has happened.
	RebootFrom string `json:"rebootFrom,omitempty"`
	Rebooted   bool   `json:"rebooted,omitempty"`
	// OldHalt is the length of the console log, if that ended with a halt when Drover last started the machine.
	OldHalt int `json:"oldHalt,omitempty" since:"2"`
	// Pushed is the fingerprint of the inputs of the last configuration that was pushed to the services.
	Pushed string `json:"pushed,omitempty"`
	// Draining is true if this machine is a load balancer that has been told to leave out some backends.
	Draining bool `json:"draining,omitempty"`
	// Finished is true if the machine has ever been ready. Ready is true if it was ready at the last `up`.
	Finished bool `json:"finished,omitempty"`
	Ready    bool `json:"ready,omitempty"`
	// Unready says at which step the machine last failed, and why. It is cleared when the machine becomes ready.
	Unready string `json:"unready,omitempty" since:"2"`
	// Stopped is set by `drover stop`, to the provider's LastRun. The machine is stopped on purpose for as long as that stays the same.
	// So a start by hand ends the mark too. See live.StoppedOnPurpose.
	Stopped string `json:"stopped,omitempty" since:"2"`
	// Applied is nil until Drover has provisioned the machine over SSH.
	Applied *Applied `json:"applied,omitempty" since:"2"`
	// Outputs has the fingerprint of each output's value, by name. The values themselves stay in the guest.
	Outputs map[string]string `json:"outputs,omitempty" since:"2"`
	// OutputDefinitions is a fingerprint of the files and commands that they were read from.
	OutputDefinitions string `json:"outputDefinitions,omitempty" since:"2"`
	// DevicesChanged is true from a change of the machine's disks or interfaces until the guest is configured for it.
	DevicesChanged bool `json:"devicesChanged,omitempty" since:"2"`
	// Name is the last Name that the guest was told. It is empty unless `moved` has renamed the machine.
	Name string `json:"name,omitempty" since:"2"`
	// HostKeyReplaced is true once a machine with a BootHostKey has its lasting host key.
	HostKeyReplaced bool `json:"hostKeyReplaced,omitempty" since:"2"`
	// Cleaning is true once a machine that bakes a layer has begun to remove its identity, and Cleaned once it has finished.
	Cleaning bool `json:"cleaning,omitempty" since:"2"`
	Cleaned  bool `json:"cleaned,omitempty" since:"2"`
}

// Equal reports whether both would be stored as the same text.
func (p Progress) Equal(other Progress) bool { return Encode(&p) == Encode(&other) }

// Applied is what provisioning has put into a guest, as fingerprints.
type Applied struct {
	// Inputs has a fingerprint of each provisioned key, such as `files`. It takes the place of that key in Machine.Inputs.
	Inputs map[string]string `json:"inputs,omitempty" since:"2"`
	// Ran has a fingerprint of each command that has succeeded. Items has one of each file, package, role and other setting.
	Ran   []string `json:"ran,omitempty" since:"2"`
	Items []string `json:"items,omitempty" since:"2"`
}

// Clone returns a copy that shares no memory with a. Its Inputs is never nil.
func (a Applied) Clone() Applied {
	inputs := map[string]string{}
	maps.Copy(inputs, a.Inputs)
	return Applied{Inputs: inputs, Ran: slices.Clone(a.Ran), Items: slices.Clone(a.Items)}
}
