package libvirt

import (
	"errors"
	"slices"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/transport"
)

var (
	errConnLost = errors.New("the connection to libvirt was lost")
	errTimeout  = errors.New("libvirt did not answer")
)

// transientCodes are the errors that libvirt returns while it is starting, stopping, or still busy with a call from an earlier attempt.
var transientCodes = []golibvirt.ErrorNumber{
	golibvirt.ErrNoConnect, golibvirt.ErrInvalidConn, golibvirt.ErrRPC, golibvirt.ErrOperationTimeout,
	golibvirt.ErrOperationAborted, golibvirt.ErrResourceBusy, golibvirt.ErrStorageVolExist, golibvirt.ErrNoStorageVol,
}

// accessCodes are the errors for a user who may not use libvirt, or may not make one call.
var accessCodes = []golibvirt.ErrorNumber{golibvirt.ErrAuthFailed, golibvirt.ErrAuthUnavailable, golibvirt.ErrAuthCancelled, golibvirt.ErrAccessDenied}

// transientMessages identify the other transient errors, which have the same codes as permanent ones.
var transientMessages = []string{
	"is already running", "is already active", "is not running", "is not active", "is still in use", "is still being allocated",
	"is starting up", "asynchronous jobs", "already exists", "Failed to connect socket", "Broken pipe", "Connection reset", "End of file", "client socket is closed",
	"/run/libvirt/virt", // the path of a daemon's socket, which is the same in every language
}

// englishPrefix holds the start of the English message for each of those shared codes. libvirt translates messages
// into its host's language, so a message without the prefix is not in English.
var englishPrefix = map[golibvirt.ErrorNumber]string{
	golibvirt.ErrInternalError: "internal error", golibvirt.ErrOperationFailed: "operation failed",
	golibvirt.ErrOperationInvalid: "Requested operation is not valid",
}

// mayBeTransient reports whether a retry may succeed. A translated message cannot be matched, so it counts as transient.
func mayBeTransient(err error) bool {
	code, text := errorCode(err), err.Error()
	return slices.Contains(transientCodes, code) || !strings.Contains(text, englishPrefix[code]) ||
		slices.ContainsFunc(transientMessages, func(part string) bool { return strings.Contains(text, part) })
}

// needsNewConnection reports whether err may come from a broken link between two modular daemons, such as virtqemud and
// virtstoraged. The daemon never reopens that link for the same client connection.
func needsNewConnection(err error) bool {
	return slices.Contains([]golibvirt.ErrorNumber{golibvirt.ErrInternalError, golibvirt.ErrSystemError, golibvirt.ErrRPC}, errorCode(err))
}

func errorCode(err error) golibvirt.ErrorNumber {
	e, _ := errors.AsType[golibvirt.Error](err)
	return golibvirt.ErrorNumber(e.Code)
}

// missing reports whether err says that an object does not exist. go-libvirt's IsNotFound knows only domains.
func missing(err error) bool {
	return slices.Contains([]golibvirt.ErrorNumber{
		golibvirt.ErrNoDomain, golibvirt.ErrNoNetwork, golibvirt.ErrNoStoragePool, golibvirt.ErrNoStorageVol, golibvirt.ErrNoSecret,
	}, errorCode(err))
}

func ignoreMissing(err error) error {
	if missing(err) {
		return nil
	}
	return err
}

// classify marks an error from libvirt as permanent, unless it may be transient. It adds a remedy where it knows one.
func (p *Provider) classify(err error) error {
	code := errorCode(err)
	if code == 0 || fault.IsPermanent(err) {
		return err
	}
	text, permanent := err.Error(), &fault.Error{Cause: err}
	switch {
	case code == golibvirt.ErrRPC && strings.Contains(text, "authentication required"):
		return permanent.Try("Drover cannot log in with SASL: use qemu+ssh, or qemu+tls with certificates")
	case strings.Contains(text, noSpace):
		return permanent.Try("free some space on the hypervisor")
	case mayBeTransient(err):
		return err
	case code == golibvirt.ErrAccessDenied:
		return permanent.Try("libvirt's access control forbids this call: ask the hypervisor's administrator to allow it in the polkit rules")
	case slices.Contains(accessCodes, code):
		return permanent.Try(transport.JoinGroupRemedy)
	}
	var security hostplan.Security
	if caps := p.caps.Load(); caps != nil {
		security = caps.security
	}
	return permanent.Try("%s", remedyFor(text, security))
}

// ignoreAnswer drops an error that libvirt itself sent, and keeps the error of a broken connection.
func ignoreAnswer(err error) error {
	if errorCode(err) != 0 {
		return nil
	}
	return err
}

// ignoreStopped drops the error that libvirt gives for an action on a domain or a pool that is not running.
func ignoreStopped(err error) error {
	if errorCode(err) == golibvirt.ErrOperationInvalid {
		return nil
	}
	return err
}

// ignoreMissingVolume is like ignoreMissing, but a missing pool is still an error.
func ignoreMissingVolume(err error) error {
	if errorCode(err) == golibvirt.ErrNoStorageVol {
		return nil
	}
	return err
}
