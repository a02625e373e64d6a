package libvirt

import (
	"cmp"
	"path"

	"libvirt.org/go/libvirtxml"

	"github.com/drover-vm/drover/internal/record"
)

// This file has helpers that read libvirt's XML.

// parseXML takes the results of a call that returns XML, as in parseXML[libvirtxml.Domain](c.DomainGetXMLDesc(domain, 0)).
func parseXML[T any, P interface {
	*T
	Unmarshal(text string) error
}](text string, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	doc := new(T)
	return doc, P(doc).Unmarshal(text)
}

// fwCfgFiles returns a pointer to the path of each file that a domain passes to its guest by fw_cfg, such as an Ignition config.
func fwCfgFiles(doc *libvirtxml.Domain) (files []*string) {
	for _, info := range doc.SysInfo {
		for i := range cmp.Or(info.FWCfg, &libvirtxml.DomainSysInfoFWCfg{}).Entry {
			files = append(files, &info.FWCfg.Entry[i].File)
		}
	}
	return files
}

// volumeName returns the name of the volume behind a disk, or "".
func volumeName(disk libvirtxml.DomainDisk) string {
	switch source := disk.Source; {
	case source == nil:
	case source.File != nil:
		return path.Base(source.File.File)
	case source.Volume != nil:
		return source.Volume.Volume
	}
	return ""
}

func sourcePath(source *libvirtxml.DomainDiskSource, paths map[record.Volume]string) string {
	switch {
	case source == nil:
	case source.File != nil:
		return path.Clean(source.File.File)
	case source.Block != nil:
		return source.Block.Dev
	case source.Volume != nil:
		return paths[record.Volume{Pool: source.Volume.Pool, Name: source.Volume.Volume}]
	}
	return ""
}
