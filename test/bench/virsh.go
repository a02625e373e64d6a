//go:build lab

package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	"libvirt.org/go/libvirtxml"
)

const poolPath = "/var/lib/libvirt/images"

// virshMachine identifies one machine that virsh creates.
type virshMachine struct{ name, mac, address string }

// timeVirsh does a job with virsh, and returns the seconds that it took. The seeds and XML are created before the timing starts.
func timeVirsh(j job) float64 {
	f := newFolder()
	machines := prepareVirsh(f, j)
	virsh := func(format string, args ...any) { f.run("virsh", "--quiet", fmt.Sprintf(format, args...)) }
	eightAtOnce := func(format string) {
		var calls errgroup.Group
		calls.SetLimit(8)
		for _, m := range machines {
			calls.Go(func() error {
				virsh(format, m.name)
				return nil
			})
		}
		check(calls.Wait())
	}

	seconds := timed(func() {
		f.run("cp", j.image, filepath.Join(poolPath, "baseline-base"))
		virsh("net-define network.xml; net-start baseline; pool-refresh default")
		eightAtOnce("vol-create-as default %[1]s 4G --format qcow2 --backing-vol baseline-base --backing-vol-format qcow2; define %[1]s.xml; start %[1]s")
		for _, m := range machines {
			if j.boot {
				awaitCloudInit(f, m)
			}
		}
	})

	// virsh reports only the status of its last command. If a machine did not start, destroying it fails here.
	eightAtOnce("destroy %s")
	eightAtOnce("undefine %s")
	for _, volume := range must(filepath.Glob(filepath.Join(poolPath, "baseline-*"))) {
		check(os.Remove(volume))
	}
	virsh("net-destroy baseline; net-undefine baseline; pool-refresh default")
	return seconds
}

func awaitCloudInit(f *folder, m virshMachine) {
	for deadline := time.Now().Add(15 * time.Minute); time.Now().Before(deadline); time.Sleep(time.Second) {
		ssh := f.command("ssh", "-i", "key", "-o", "BatchMode=yes", "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=/dev/null",
			"-o", "ConnectTimeout=20", "debian@"+m.address, "while [ ! -e /run/cloud-init/result.json ]; do sleep 0.2; done")
		if ssh.Run() == nil {
			return
		}
	}
	log.Panicf("%s did not boot", m.name)
}

// virshUserData includes a host key, so that the guest does not have to generate one.
type virshUserData struct {
	Authorized []string `json:"ssh_authorized_keys"`
	HostKeys   struct {
		Private string `json:"ed25519_private"`
		Public  string `json:"ed25519_public"`
	} `json:"ssh_keys"`
}

type virshMetaData struct {
	ID       string `json:"instance-id"`
	Hostname string `json:"local-hostname"`
}

func prepareVirsh(f *folder, j job) []virshMachine {
	var user virshUserData
	user.HostKeys.Private, user.HostKeys.Public = f.keyPair()
	user.Authorized = []string{user.HostKeys.Public}
	f.write("seed/user-data", append([]byte("#cloud-config\n"), must(json.Marshal(user))...))

	var machines []virshMachine
	dhcp := &libvirtxml.NetworkDHCP{}
	for i := range j.machines {
		m := virshMachine{fmt.Sprint("baseline-", i), fmt.Sprintf("52:54:00:f1:00:%02x", i), fmt.Sprint("10.202.0.", 10+i)}
		machines = append(machines, m)
		dhcp.Hosts = append(dhcp.Hosts, libvirtxml.NetworkDHCPHost{MAC: m.mac, IP: m.address})
		f.write("seed/meta-data", must(json.Marshal(virshMetaData{m.name, m.name})))
		f.run("genisoimage", "-quiet", "-joliet", "-rock", "-volid", "cidata", "-output", filepath.Join(poolPath, m.name+".iso"), "seed")
		f.write(m.name+".xml", []byte(must(virshDomain(m, j).Marshal())))
	}
	network := libvirtxml.Network{Name: "baseline", Forward: &libvirtxml.NetworkForward{}, IPs: []libvirtxml.NetworkIP{{Address: "10.202.0.1", Prefix: 24, DHCP: dhcp}}}
	f.write("network.xml", []byte(must(network.Marshal())))
	return machines
}

func virshDomain(m virshMachine, j job) *libvirtxml.Domain {
	disk := func(file, format, target string) libvirtxml.DomainDisk {
		return libvirtxml.DomainDisk{
			Driver: &libvirtxml.DomainDiskDriver{Type: format}, Target: &libvirtxml.DomainDiskTarget{Dev: target},
			Source: &libvirtxml.DomainDiskSource{File: &libvirtxml.DomainDiskSourceFile{File: filepath.Join(poolPath, file)}},
		}
	}
	return &libvirtxml.Domain{
		Type: "qemu", Name: m.name, Memory: &libvirtxml.DomainMemory{Value: uint(j.memoryMiB), Unit: "MiB"},
		OS:       &libvirtxml.DomainOS{Type: &libvirtxml.DomainOSType{Type: "hvm"}},
		Features: &libvirtxml.DomainFeatureList{ACPI: &libvirtxml.DomainFeature{}},
		Devices: &libvirtxml.DomainDeviceList{
			Disks:       []libvirtxml.DomainDisk{disk(m.name, "qcow2", "vda"), disk(m.name+".iso", "raw", "vdb")},
			Controllers: []libvirtxml.DomainController{{Type: "usb", Model: "none"}},
			MemBalloon:  &libvirtxml.DomainMemBalloon{Model: "none"},
			Serials:     []libvirtxml.DomainSerial{{Source: &libvirtxml.DomainChardevSource{Pty: &libvirtxml.DomainChardevSourcePty{}}}},
			Interfaces: []libvirtxml.DomainInterface{{
				MAC: &libvirtxml.DomainInterfaceMAC{Address: m.mac}, Model: &libvirtxml.DomainInterfaceModel{Type: "virtio"},
				Source: &libvirtxml.DomainInterfaceSource{Network: &libvirtxml.DomainInterfaceSourceNetwork{Network: "baseline"}},
			}},
			RNGs: []libvirtxml.DomainRNG{{
				Model: "virtio", Backend: &libvirtxml.DomainRNGBackend{Random: &libvirtxml.DomainRNGBackendRandom{Device: "/dev/urandom"}},
			}},
		},
	}
}
