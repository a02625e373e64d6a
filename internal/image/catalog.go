package image

import (
	"maps"
	"slices"
)

// release is a publisher's x86-64 cloud image and the checksum file beside it.
type release struct {
	folder, image, checksums string
	// origins are the publisher's own folders, if folder redirects to mirrors. The first one that has the release is used for the
	// checksum file, because some mirrors have no HTTPS. It is also used for the image, if the mirror fails.
	origins []string
	// key is the public key that must have signed the checksum file. Without one, the file is trusted through HTTPS alone.
	key []byte
	// signature is the file with the detached signature. If it is "", the checksum file holds its own signature.
	signature string
}

func (r release) signedBy(key, signature string) release {
	r.key, r.signature = publisherKey(key), signature
	return r
}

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
	"opensuse-leap-16.0": leap("16.0", "Leap").signedBy("opensuse", "Leap-16.0-Minimal-VM.x86_64-Cloud.qcow2.sha256.asc"),
}

// CatalogNames returns the short names of the known cloud images, such as "debian-12", sorted.
func CatalogNames() []string { return slices.Sorted(maps.Keys(catalog)) }

// debian uses the "generic" image, because the kernel of "genericcloud" lacks SATA and other drivers. Debian does not sign the
// checksums of its cloud images.
func debian(version, codename string) release {
	return release{
		folder:    "https://cloud.debian.org/images/cloud/" + codename + "/latest/",
		image:     "debian-" + version + "-generic-amd64.qcow2",
		checksums: "SHA512SUMS",
	}
}

func ubuntu(version, codename string) release {
	return release{
		folder:    "https://cloud-images.ubuntu.com/releases/" + codename + "/release/",
		image:     "ubuntu-" + version + "-server-cloudimg-amd64.img",
		checksums: "SHA256SUMS",
	}.signedBy("ubuntu", "SHA256SUMS.gpg")
}

func rocky(version string) release {
	return release{
		folder:    "https://dl.rockylinux.org/pub/rocky/" + version + "/images/x86_64/",
		image:     "Rocky-" + version + "-GenericCloud-Base.latest.x86_64.qcow2",
		checksums: "CHECKSUM",
	}.signedBy("rocky-"+version, "CHECKSUM.asc")
}

func alma(version string) release {
	return release{
		folder:    "https://repo.almalinux.org/almalinux/" + version + "/cloud/x86_64/images/",
		image:     "AlmaLinux-" + version + "-GenericCloud-latest.x86_64.qcow2",
		checksums: "CHECKSUM",
	}.signedBy("alma-"+version, "CHECKSUM.asc")
}

// fedora has two origins, because a release moves to the archive at the end of its life.
func fedora(version, compose string) release {
	build, images := version+"-"+compose, "fedora/linux/releases/"+version+"/Cloud/x86_64/images/"
	return release{
		folder:    "https://download.fedoraproject.org/pub/" + images,
		origins:   []string{"https://dl.fedoraproject.org/pub/" + images, "https://archives.fedoraproject.org/pub/archive/" + images},
		image:     "Fedora-Cloud-Base-Generic-" + build + ".x86_64.qcow2",
		checksums: "Fedora-Cloud-" + build + "-x86_64-CHECKSUM",
	}.signedBy("fedora-"+version, "")
}

// leap sets no signing key, because it is not known which key signs Leap 15.6's cloud image.
func leap(version, product string) release {
	image := product + "-" + version + "-Minimal-VM.x86_64-Cloud.qcow2"
	return release{
		folder:    "https://download.opensuse.org/distribution/leap/" + version + "/appliances/",
		image:     image,
		checksums: image + ".sha256",
	}
}
