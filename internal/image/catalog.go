package image

import (
	"maps"
	"slices"
)

// release is a publisher's x86-64 cloud image and the checksum file beside it.
type release struct{ folder, image, checksums string }

var catalog = map[string]release{
	"debian-12":          debian("12", "bookworm"),
	"debian-13":          debian("13", "trixie"),
	"ubuntu-22.04":       ubuntu("22.04", "jammy"),
	"ubuntu-24.04":       ubuntu("24.04", "noble"),
	"ubuntu-26.04":       ubuntu("26.04", "resolute"),
	"rocky-9":            rocky("9"),
	"rocky-10":           rocky("10"),
	"alma-9":             alma("9"),
	"alma-10":            alma("10"),
	"fedora-43":          fedora("43", "1.6"),
	"fedora-44":          fedora("44", "1.7"),
	"opensuse-leap-15.6": leap("15.6", "openSUSE-Leap"),
	"opensuse-leap-16.0": leap("16.0", "Leap"),
}

// CatalogNames returns the names that stand for a publisher's cloud image, sorted.
func CatalogNames() []string { return slices.Sorted(maps.Keys(catalog)) }

// debian is the generic image, whose kernel has the SATA and other drivers that genericcloud's lacks.
func debian(version, codename string) release {
	return release{"https://cloud.debian.org/images/cloud/" + codename + "/latest/", "debian-" + version + "-generic-amd64.qcow2", "SHA512SUMS"}
}

func ubuntu(version, codename string) release {
	return release{"https://cloud-images.ubuntu.com/releases/" + codename + "/release/", "ubuntu-" + version + "-server-cloudimg-amd64.img", "SHA256SUMS"}
}

func rocky(version string) release {
	image := "Rocky-" + version + "-GenericCloud-Base.latest.x86_64.qcow2"
	return release{"https://dl.rockylinux.org/pub/rocky/" + version + "/images/x86_64/", image, image + ".CHECKSUM"}
}

func alma(version string) release {
	return release{"https://repo.almalinux.org/almalinux/" + version + "/cloud/x86_64/images/", "AlmaLinux-" + version + "-GenericCloud-latest.x86_64.qcow2", "CHECKSUM"}
}

func fedora(version, compose string) release {
	build := version + "-" + compose
	return release{
		"https://download.fedoraproject.org/pub/fedora/linux/releases/" + version + "/Cloud/x86_64/images/",
		"Fedora-Cloud-Base-Generic-" + build + ".x86_64.qcow2", "Fedora-Cloud-" + build + "-x86_64-CHECKSUM",
	}
}

func leap(version, product string) release {
	image := product + "-" + version + "-Minimal-VM.x86_64-Cloud.qcow2"
	return release{"https://download.opensuse.org/distribution/leap/" + version + "/appliances/", image, image + ".sha256"}
}
