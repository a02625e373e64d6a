package libvirt

import (
	"strings"
	"testing"

	"github.com/drover-vm/drover/internal/provider/libvirt/hostplan"
	"github.com/drover-vm/drover/test/check"
)

func TestARemedyFitsItsCause(t *testing.T) {
	const qemu = "internal error: process exited while connecting to monitor: qemu-system-x86_64: "
	const disk = qemu + `-blockdev {"driver":"file"}: Could not open '/srv/ann's vms/a': Permission denied`
	for _, c := range []struct {
		text     string
		security hostplan.Security
		want     string
	}{
		{qemu + "-vnc 127.0.0.1:1,audiodev=audio1: Failed to bind socket: Permission denied", hostplan.SELinux, "`sudo semanage port -a -t vnc_port_t -p tcp 5901`"},
		{"Unable to bind to port 5902: Permission denied", hostplan.SELinux, "-p tcp 5902`"},
		{qemu + "-vnc [::1]:2: Failed to bind socket: Permission denied", "", "may not listen on port 5902"},
		{qemu + "-vnc [fd00::1]:0: Failed to bind socket: Cannot assign requested address", hostplan.SELinux, "does not have the address fd00::1:"},
		{disk, hostplan.SELinux, `virt_image_t '/srv/ann'\''s vms(/.*)?' && sudo restorecon -R '/srv/ann'\''s vms'`},
		{disk, hostplan.AppArmor, `echo '"/srv/ann'\''s vms/*" rwk,' | sudo tee`},
		{"unable to set security context 'system_u:object_r:svirt_image_t:s0:c1,c2' on '/srv/vms/a': Permission denied", hostplan.SELinux, "restorecon -R /srv/vms`"},
		{"libvirt:  error : Cannot delete directory '/run/libvirt/qemu/2-a.shm': Device or resource busy", hostplan.SELinux, "namespaces = [ ]"},
		{"Cannot access storage file '/home/ann/vms/a' (as uid:107, gid:107): Permission denied", hostplan.SELinux, "setfacl -m u:107:x /home /home/ann /home/ann/vms`"},
		{"Cannot access backing file '/a/base' of storage file '/b/top' (as uid:107, gid:107): Permission denied", "", "u:107:x /a`"},
		{qemu + "Could not access KVM kernel module: Permission denied", hostplan.SELinux, "/dev/kvm"},
		{qemu + "cannot set up guest memory 'pc.ram': Cannot allocate memory", "", "set memory to a smaller value"},
		{"operation failed: Unable to find 'efi' firmware that is compatible with the current configuration", "", hostplan.InstallUEFI},
		{"Unable to create tap device vnet0: Permission denied", hostplan.AppArmor, showDenials},
	} {
		if got := remedyFor(c.text, c.security); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.text, got, c.want)
		}
	}
}

func TestWhichHostsUseNftables(t *testing.T) {
	const stock = "# firewall_backend:\n#\n#firewall_backend = "
	for _, c := range []struct {
		host, conf, security, machine string
		want                          hostplan.Nftables
	}{
		{"Debian", "", "apparmor", "pc-q35-10.0", hostplan.NftablesOff},
		{"Debian with SELinux", stock + `"iptables"`, "selinux", "pc-q35-10.0", hostplan.NftablesOff},
		{"Debian, switched", stock + "\"iptables\"\nfirewall_backend=\"nftables\"", "apparmor", "pc-q35-10.0", hostplan.NftablesOn},
		{"Arch", stock + `"nftables"`, "none", "pc-q35-10.0", hostplan.NftablesOn},
		{"Fedora", "", "selinux", "pc-q35-10.1", hostplan.NftablesByDefault},
		{"Fedora, switched", `firewall_backend = "iptables"`, "selinux", "pc-q35-10.1", hostplan.NftablesOff},
		{"RHEL 9", "", "selinux", "pc-q35-rhel9.6.0", hostplan.NftablesOff},
		{"RHEL 10", "", "selinux", "pc-q35-rhel10.0.0</machine><machine>pc-q35-rhel9.6.0", hostplan.NftablesByDefault},
	} {
		caps, err := parseCapabilities("<capabilities><host><secmodel><model>" + c.security + "</model></secmodel></host>" +
			"<guest><os_type>hvm</os_type><arch name='x86_64'><machine>" + c.machine + "</machine></arch></guest></capabilities>")
		check.NoError(t, err)
		check.Equal(t, c.host, nftablesFrom([]byte(c.conf), caps), c.want)
	}
}
