package image

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/lima-vm/go-qcow2reader/image/qcow2"

	"github.com/drover-vm/drover/internal/fault"
)

const (
	headSize = 512
	// maxVirtualSize is QEMU's own limit for qcow2.
	maxVirtualSize = 1 << 61
	convertRemedy  = "make it a plain image with `qemu-img convert -O qcow2 FILE plain.qcow2`"
)

// signature identifies a file format by the magic bytes at an offset.
type signature struct {
	name   string
	offset int
	magic  string
}

func (s signature) matches(head []byte) bool {
	return len(head) > s.offset && bytes.HasPrefix(head[s.offset:], []byte(s.magic))
}

// Without a check, files in these formats would be accepted as raw disks, and then fail to boot.
var (
	vhd        = signature{"VHD", 0, "conectix"}
	otherDisks = []signature{
		{"VMDK", 0, "KDMV"}, {"VMDK", 0, "COWD"}, {"VMDK", 0, "# Disk DescriptorFile"}, {"VHDX", 0, "vhdxfile"}, vhd,
		{"VDI", 64, "\x7f\x10\xda\xbe"}, {"QED", 0, "QED\x00"}, {"qcow version 1", 0, "QFI\xfb\x00\x00\x00\x01"},
		{"Parallels", 0, "WithoutFreeSpace"}, {"Parallels", 0, "WithouFreSpacExt"},
	}
	archives = []signature{{"tar", 257, "ustar"}, {"zip", 0, "PK\x03\x04"}, {"7z", 0, "7z\xbc\xaf\x27\x1c"}, {"lz4", 0, "\x04\x22\x4d\x18"}}
)

func readHead(path string) ([]byte, error) { return readSector(path, 0) }

func readSector(path string, offset int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, offset, headSize))
}

// inspect returns the format and sizes of an unpacked image. It fails if the image is not usable.
func inspect(path string) (File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return File{}, err
	}
	head, headErr := readHead(path)
	foot, footErr := readSector(path, max(0, info.Size()-headSize))
	if err := errors.Join(headErr, footErr); err != nil {
		return File{}, err
	}
	if err := refuseOthers(head, foot); err != nil {
		return File{}, err
	}
	file := File{Path: path, Format: "raw", Bytes: info.Size(), VirtualSize: info.Size()}
	if bytes.HasPrefix(head, []byte(qcow2.Magic)) {
		file.Format = "qcow2"
		if file.VirtualSize, err = qcow2Size(head, uint64(file.Bytes)); err != nil {
			return File{}, err
		}
	}
	return file, nil
}

// refuseText detects what often arrives instead of an image: an empty file, a web page or a Git LFS pointer.
func refuseText(head []byte) error {
	switch {
	case len(head) == 0:
		return fault.Permanent("the file is empty").Try("get a fresh copy of the file")
	case looksLikePage(head):
		return fault.Permanent("this is a web page, not a disk image").Try("use the direct link to the file; a login page or a proxy may be in the way")
	case bytes.HasPrefix(head, []byte("version https://git-lfs")):
		return fault.Permanent("this is a Git LFS pointer, not a disk image").Try("run `git lfs pull`")
	}
	return nil
}

func looksLikePage(head []byte) bool {
	kind := http.DetectContentType(bytes.TrimPrefix(head, []byte("\ufeff")))
	return strings.HasPrefix(kind, "text/html") || strings.HasPrefix(kind, "text/xml")
}

func refuseOthers(head, foot []byte) error {
	for _, s := range otherDisks {
		// A fixed VHD has only a footer.
		if s.matches(head) || (s == vhd && s.matches(foot) && !bytes.HasPrefix(head, []byte(qcow2.Magic))) {
			return fault.Permanent("its format is %s, not qcow2 or raw", s.name).Try(convertRemedy)
		}
	}
	for _, s := range archives {
		if s.matches(head) {
			return fault.Permanent("this is a %s archive, not a disk image", s.name).Try("extract the disk from it, and name that file")
		}
	}
	if compressionOf(head) != nil {
		return fault.Permanent("it is compressed twice").Try("unpack it once by hand")
	}
	return refuseText(head)
}

// qcow2Size checks a qcow2 header, and returns the virtual size. It decodes the header itself, because opening the image with the
// library would also open any backing file that it names.
func qcow2Size(head []byte, length uint64) (int64, error) {
	var h struct {
		qcow2.HeaderFieldsV2
		qcow2.HeaderFieldsV3
	}
	_, err := binary.Decode(head, binary.BigEndian, &h)
	has := func(bit int) bool { return h.Version == 3 && h.IncompatibleFeatures&(1<<bit) != 0 }
	switch {
	case err != nil, h.Version != 2 && h.Version != 3, h.Size == 0, h.Size > maxVirtualSize,
		h.L1TableOffset >= length, h.RefcountTableOffset >= length:
		return 0, fault.Permanent("the qcow2 file is damaged or truncated").Try("get a fresh copy of the file")
	case h.BackingFileOffset != 0:
		return 0, fault.Permanent("the qcow2 file depends on a backing file").Try(convertRemedy)
	case has(qcow2.IncompatibleFeaturesExternalDataFileBit):
		return 0, fault.Permanent("the qcow2 file keeps its data in another file").Try(convertRemedy)
	case h.CryptMethod != qcow2.CryptMethodNone:
		return 0, fault.Permanent("the qcow2 file is encrypted").Try(convertRemedy)
	case has(qcow2.IncompatibleFeaturesCorruptBit):
		return 0, fault.Permanent("QEMU has marked the qcow2 file as corrupt").Try("repair it with `qemu-img check -r all FILE`")
	}
	return int64(h.Size), nil
}
