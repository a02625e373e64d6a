package libvirt

// This file chooses the remedy for a permanent error from libvirt or QEMU.

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/internal/shell"
)

const (
	denied       = "Permission denied"
	firstVNCPort = 5900
	showDenials  = "on the hypervisor, `sudo journalctl -b --grep denied` shows whether SELinux or AppArmor refused it"
)

var (
	// vncBind matches QEMU's error for a screen, which it names by its address and its display number.
	vncBind = regexp.MustCompile(`-vnc (\S+):(\d+)\S*: Failed to bind socket: (.*)`)
	// portSearch matches libvirt's own error, from when it looks for a free port for a screen.
	portSearch = regexp.MustCompile(`Unable to bind to port (\d+): ` + denied)
	// unreachableFile matches libvirt's own check, which it makes as QEMU's user before QEMU starts.
	unreachableFile = regexp.MustCompile(`Cannot access (?:storage|backing) file '(/.*?)' (?:of storage file '.*' )?\(as uid:(\d+), gid:\d+\): ` + denied)
	// unopenedFile matches QEMU's error for a disk that it may not open.
	unopenedFile = regexp.MustCompile(`Could not (?:re)?open '(/.*)': ` + denied)
	// unlabelledFile matches libvirt's error for a file that SELinux does not let it label for QEMU.
	unlabelledFile = regexp.MustCompile(`unable to set security context '.*?' on '(/.*)': ` + denied)
	// busyNamespace matches the error when SELinux does not let libvirt unmount what it has mounted for QEMU's private /dev.
	busyNamespace = regexp.MustCompile(`Cannot delete directory '/run/libvirt/qemu/.*': Device or resource busy`)
	// unopenedShare matches QEMU's error for a folder that it shares by 9p, and missingShare matches libvirt's error for virtiofs.
	unopenedShare = regexp.MustCompile(`cannot initialize fsdev '.*?': failed to open '(/.*)': (.*)`)
	missingShare  = regexp.MustCompile(`the virtiofs export directory '(/.*)' does not exist`)
	// takenTunnelPort matches QEMU's error for the UDP port of a gateway.
	takenTunnelPort = regexp.MustCompile(`Could not set up host forwarding rule 'udp::(\d+)-`)
	missingBridge   = regexp.MustCompile(`Cannot get interface MTU on '(.*)': No such device`)
	missingUEFI     = regexp.MustCompile(`Unable to find (any firmware to satisfy 'efi'|'efi' firmware)`)
	missingTPM      = regexp.MustCompile(`Unable to find 'swtpm\w*' binary|TPM version '2.0' is not supported|does not support TPM backend type emulator`)
)

// remedyFor returns what the user can do about an error with that text, or "" if the cause is not known.
func remedyFor(text string, security hostplan.Security) string {
	if m := vncBind.FindStringSubmatch(text); m != nil {
		display, _ := strconv.Atoi(m[2])
		return screenRemedy(strings.Trim(m[1], "[]"), firstVNCPort+display, m[3], security)
	}
	if m := portSearch.FindStringSubmatch(text); m != nil {
		port, _ := strconv.Atoi(m[1])
		return screenRemedy("", port, denied, security)
	}
	if m := unreachableFile.FindStringSubmatch(text); m != nil {
		return "let QEMU's user enter each folder above that file: on the hypervisor, run `sudo setfacl -m u:" + m[2] + ":x " + shell.JoinArgs(foldersAbove(m[1])...) + "`"
	}
	if m := unopenedFile.FindStringSubmatch(text); m != nil {
		return diskRemedy(m[1], security)
	}
	if m := unlabelledFile.FindStringSubmatch(text); m != nil {
		return diskRemedy(m[1], hostplan.SELinux)
	}
	if m := unopenedShare.FindStringSubmatch(text); m != nil && strings.Contains(m[2], denied) {
		return "without virtiofsd, QEMU's own user must be able to read the shared folder: " + hostplan.InstallVirtiofsd
	}
	for _, pattern := range []*regexp.Regexp{unopenedShare, missingShare} {
		if m := pattern.FindStringSubmatch(text); m != nil {
			return "on the hypervisor, run `mkdir -p " + shell.Quote(m[1]) + "`, or name another folder under `mounts`"
		}
	}
	if m := missingBridge.FindStringSubmatch(text); m != nil {
		return hostplan.BridgeRemedy(m[1])
	}
	if m := takenTunnelPort.FindStringSubmatch(text); m != nil {
		return "on the hypervisor, `sudo ss -ulpn sport = " + m[1] + "` shows what uses the UDP port: stop that, or set libvirt.gateway.port to a free one"
	}
	switch {
	case strings.Contains(text, "network backend 'user' is not compiled"):
		return "a gateway needs QEMU's user networking: install a QEMU that has it, or give the stack a bridge that all its hosts have"
	case busyNamespace.MatchString(text) && security == hostplan.SELinux:
		return "Debian's SELinux policy does not let any domain start in a mount namespace of its own: on the hypervisor, run " +
			"`echo 'namespaces = [ ]' | sudo tee -a /etc/libvirt/qemu.conf && sudo systemctl restart libvirtd`"
	case strings.Contains(text, "virtiofsd died") && security == hostplan.SELinux:
		return "the SELinux policy may not let libvirt run virtiofsd, as on Debian: on the hypervisor, `sudo ausearch --comm virtiofsd | audit2allow` " +
			"shows the rule that is missing; or remove `mounts`, and send the folder with `files`"
	case strings.Contains(text, "virtiofsd died"):
		return "on the hypervisor, the machine's file /var/log/libvirt/qemu/*-virtiofsd.log says why"
	case missingUEFI.MatchString(text):
		return hostplan.InstallUEFI
	case missingTPM.MatchString(text):
		return hostplan.InstallTPM
	case strings.Contains(text, "is already in use by interface"):
		return "run the command again: Drover then picks another subnet, or explains the conflict"
	case strings.Contains(text, "cannot set up guest memory"):
		return "stop some guests on the hypervisor, or set memory to a smaller value"
	case strings.Contains(text, "Could not access KVM kernel module"):
		return "QEMU's user must be able to open /dev/kvm: on the hypervisor, `ls -l /dev/kvm` should show the group kvm, with read and write permission"
	case strings.Contains(text, denied):
		return showDenials
	}
	return ""
}

func screenRemedy(address string, port int, reason string, security hostplan.Security) string {
	switch {
	case strings.Contains(reason, "Cannot assign requested address"):
		return fmt.Sprintf("the hypervisor does not have the address %s: set vnc to one that it has, such as 127.0.0.1", address)
	case strings.Contains(reason, "Address already in use"):
		return fmt.Sprintf("another program took port %d first: run the command again", port)
	case strings.Contains(reason, denied) && security == hostplan.SELinux:
		return fmt.Sprintf("SELinux does not let a screen listen on port %d: remove vnc from the stack file, "+
			"or on the hypervisor, run `sudo semanage port -a -t vnc_port_t -p tcp %[1]d`", port)
	case strings.Contains(reason, denied):
		return fmt.Sprintf("a screen may not listen on port %d: remove vnc from the stack file; %s", port, showDenials)
	}
	return "remove vnc from the stack file"
}

// diskRemedy is for a file that QEMU may not use, although libvirt has found that QEMU's user can reach it.
func diskRemedy(file string, security hostplan.Security) string {
	folder := path.Dir(file)
	switch security {
	case hostplan.SELinux:
		return fmt.Sprintf("label the folder for SELinux: on the hypervisor, run `sudo semanage fcontext -a -t virt_image_t %s && sudo restorecon -R %s`",
			shell.Quote(regexp.QuoteMeta(folder)+"(/.*)?"), shell.Quote(folder))
	case hostplan.AppArmor:
		return fmt.Sprintf("allow the folder in AppArmor: on the hypervisor, run `sudo mkdir -p %s && echo %s | sudo tee -a %[1]s/libvirt-qemu`",
			"/etc/apparmor.d/local/abstractions", shell.Quote(`"`+folder+`/*" rwk,`))
	}
	return "QEMU's user must be able to read and write that file: on the hypervisor, `sudo namei -l " + shell.Quote(file) + "` shows its permissions"
}

// foldersAbove lists the folders that lead to a file, from the top down, without the root.
func foldersAbove(file string) (folders []string) {
	for folder := path.Dir(file); folder != "/"; folder = path.Dir(folder) {
		folders = append(folders, folder)
	}
	slices.Reverse(folders)
	return folders
}
