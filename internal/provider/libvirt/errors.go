package libvirt

import (
	"errors"
	"slices"
	"strings"

	golibvirt "github.com/digitalocean/go-libvirt"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/transport"
)

var (
	errLost   = errors.New("the connection to libvirt was lost")
	errSilent = errors.New("libvirt did not answer")
)

// passing are the errors that libvirt gives while it starts, stops, or is busy with an earlier attempt's call.
var passing = []golibvirt.ErrorNumber{
	golibvirt.ErrNoConnect, golibvirt.ErrInvalidConn, golibvirt.ErrRPC, golibvirt.ErrOperationTimeout,
	golibvirt.ErrOperationAborted, golibvirt.ErrResourceBusy, golibvirt.ErrStorageVolExist, golibvirt.ErrNoStorageVol,
}

// passingText tells the rest of them from lasting errors that share their codes.
var passingText = []string{
	"is already running", "is already active", "is not running", "is not active", "is still in use", "is still being allocated",
	"asynchronous jobs", "already exists", "Failed to connect socket", "Broken pipe", "Connection reset", "End of file", "client socket is closed",
	"/run/libvirt/virt", // a daemon's socket, in any language
}

// englishLead is how libvirt starts those codes' messages. It translates them to its host's language.
var englishLead = map[golibvirt.ErrorNumber]string{
	golibvirt.ErrInternalError: "internal error", golibvirt.ErrOperationFailed: "operation failed",
	golibvirt.ErrOperationInvalid: "Requested operation is not valid",
}

// mayPass gives an answer in another language the benefit of the doubt.
func mayPass(err error) bool {
	code, text := errorCode(err), err.Error()
	return slices.Contains(passing, code) || !strings.Contains(text, englishLead[code]) ||
		slices.ContainsFunc(passingText, func(part string) bool { return strings.Contains(text, part) })
}

// taintsConnection reports whether err may come from a modular daemon's own link to another, which it never opens twice.
func taintsConnection(err error) bool {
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

func unlessMissing(err error) error {
	if missing(err) {
		return nil
	}
	return err
}

// classify makes an answer from libvirt permanent, unless it is known to pass.
func classify(err error) error {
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
	case mayPass(err):
		return err
	case slices.Contains([]golibvirt.ErrorNumber{golibvirt.ErrAuthFailed, golibvirt.ErrAuthUnavailable, golibvirt.ErrAuthCancelled, golibvirt.ErrAccessDenied}, code):
		return permanent.Try(transport.JoinGroup)
	case strings.Contains(text, "is already in use by interface"):
		return permanent.Try("run the command again, to get another subnet or advice on this one")
	case strings.Contains(text, "Permission denied"):
		return permanent.Try("QEMU's user needs search permission on each folder above the pool; " +
			"with SELinux, label the pool virt_image_t; with AppArmor, add `POOL/* rwk,` to /etc/apparmor.d/local/abstractions/libvirt-qemu")
	}
	return permanent
}
