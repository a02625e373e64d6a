package provider

import (
	"errors"
	"fmt"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/record"
)

// NameConflictRemedy is the remedy for a name that the stack needs, but that someone else's object already has.
const NameConflictRemedy = "Drover touches only what it owns: remove or rename the existing object, or give this stack another name"

// NotOwned is the error for a domain, volume or network that has a name the stack needs, but belongs to someone else.
func NotOwned(kind, name string) error {
	return fault.Permanent("%s %s exists, and is not this stack's", kind, name).Try(NameConflictRemedy)
}

// NameTaken is the error for saving a record when another stack with the same name already has one.
func NameTaken(stack string) error {
	return fault.Permanent("another stack named %s was created while this command was running", stack).Try("run the command again")
}

// VolumeGone is the error for a volume that was deleted while a run needed it.
func VolumeGone(v record.Volume) error {
	return fault.Permanent("volume %s is gone from pool %s", v.Name, v.Pool).Try("run `drover up` again")
}

// NetworkInUse is the error for a network that cannot be removed, because that would disconnect someone else's machine.
func NetworkInUse(network, domain string) error {
	return fault.Permanent("domain %s, which is not this stack's, is running on network %s", domain, network).
		Try("stop it or move it to another network, and run the command again")
}

// NoStack is the error for a command that needs a stack which does not exist.
func NoStack(name string) error {
	return fault.Permanent("the hypervisor has no stack named %s", name).Try("`drover up` creates it, and `drover list` shows the existing stacks")
}

// KeyLost is the error for work that needs the stack's secret key, after the key was deleted from the hypervisor.
func KeyLost(rec *record.Record) error {
	return fault.Permanent("the secret key of stack %s is lost, so Drover cannot log in to its machines or tell what has changed", rec.Stack).
		Try("`drover replace %s` recreates the machines and keeps their extra disks, and `drover down` removes them", strings.Join(rec.Groups, " "))
}

// PoolFull is the error for a step that failed because a pool has no space left.
func PoolFull(name string, stepErr error) error {
	return fault.Permanent("storage pool %q is full: %v", name, stepErr).Try("free some space in that pool, and run the command again")
}

// StoppedPools is the cause of a survey's error if pools of the stack's record are not running. It has their names.
// The survey fails because the volumes in those pools would look deleted.
type StoppedPools []string

func (names StoppedPools) Error() string {
	var parts []string
	for _, name := range names {
		parts = append(parts, fmt.Sprintf("storage pool %q is not running", name))
	}
	return strings.Join(parts, ", and ")
}

// ErrImageInUse says that the provider refuses to remove an image, because it knows of a disk that is built on it.
var ErrImageInUse = errors.New("a disk is still built on the image")
