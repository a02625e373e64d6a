package guest

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
)

// Location is a path on this host or in a guest.
type Location struct {
	Files FileSystem
	// Machine is empty for this host.
	Machine, Path string
}

// String returns the location as the user writes it.
func (l Location) String() string {
	if l.Machine == "" {
		return l.Path
	}
	return l.Machine + ":" + l.Path
}

func (l Location) child(name string) Location {
	l.Path = inside(l.Path, name)
	return l
}

// inside joins a folder and a name. Unlike path.Join, it keeps "link/..", which only the file system can resolve.
func inside(folder, name string) string {
	if folder == "." {
		return name
	}
	return strings.TrimSuffix(folder, "/") + "/" + name
}

// copyEntry is one file, folder or link to copy.
type copyEntry struct {
	from Location
	info fs.FileInfo
	// to is relative to the target folder. It is "." for a folder of which only the contents are copied.
	to string
}

// findSources expands the patterns among the sources, and gives each source its name in the target. It follows a source that is a link.
func findSources(sources []Location) (found []copyEntry, err error) {
	for _, source := range sources {
		info, err := source.Files.Stat(source.Path)
		if err == nil {
			name := path.Base(source.Path)
			if !isPlainName(name) { // as with `cp -r folder/. target`
				name = "."
			}
			found = append(found, copyEntry{source, info, name})
			continue
		}
		matches, _ := source.Files.Glob(source.Path) // with no match, the error of Stat says enough
		if len(matches) == 0 || !errors.Is(err, fs.ErrNotExist) {
			return nil, source.explain("read", err)
		}
		for _, source.Path = range matches {
			if !isPlainName(path.Base(source.Path)) {
				return nil, unsafeName(source, path.Base(source.Path))
			}
			if info, err = source.Files.Stat(source.Path); err != nil {
				return nil, source.explain("read", err)
			}
			found = append(found, copyEntry{source, info, path.Base(source.Path)})
		}
	}
	return found, nil
}

// listAll returns the entries and everything in them. A folder comes before its contents.
func listAll(ctx context.Context, top []copyEntry) ([]copyEntry, error) {
	all, seen := slices.Clone(top), map[string]copyEntry{}
	for i := 0; i < len(all) && ctx.Err() == nil; i++ {
		e := all[i]
		if other, twice := seen[e.to]; twice && (!e.info.IsDir() || !other.info.IsDir()) {
			return nil, fault.Permanent("%q and %q would be copied to the same place", other.from, e.from).Try("copy them to different targets")
		}
		if seen[e.to] = e; !e.info.IsDir() {
			continue
		}
		children, err := e.from.Files.ReadDir(e.from.Path)
		if err != nil {
			return nil, e.from.explain("read", err)
		}
		for _, child := range children {
			if !isPlainName(child.Name()) {
				return nil, unsafeName(e.from, child.Name())
			}
			all = append(all, copyEntry{e.from.child(child.Name()), child, inside(e.to, child.Name())})
		}
	}
	return all, ctx.Err()
}

// isPlainName reports whether name can only mean an entry of the folder that it is in.
func isPlainName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.ContainsAny(name, "/\x00")
}

func unsafeName(folder Location, name string) error {
	return fault.Permanent("%q lists %q, which is not a file's name, so nothing was copied", folder, name).Try("check the guest's SFTP server")
}

// findTarget returns the folder to write to. If the target is a new name for the only source, it renames that source in top.
func findTarget(target Location, top []copyEntry) (Location, error) {
	info, err := target.Files.Stat(target.Path)
	switch {
	case err == nil && info.IsDir():
		return target, nil
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return target, target.explain("write", err)
	case strings.HasSuffix(target.Path, "/"):
		return target, target.explain("create", target.Files.Mkdir(target.Path))
	case len(top) > 1:
		return target, fault.Permanent("there are several sources, but %q is not a folder", target).Try("end a new folder's name with / to create it")
	}
	// Following the link could write anywhere, and replacing it would destroy a link such as /dev/stdout.
	if info, err := target.Files.Lstat(target.Path); err == nil && info.Mode().Type() == fs.ModeSymlink {
		return target, fault.Permanent("%q is a link", target).Try("name the file that it points to")
	}
	folder, name := path.Split(target.Path)
	if top[0].to, target.Path = name, folder; folder == "" {
		target.Path = "."
	}
	_, err = target.Files.Stat(target.Path)
	return target, target.explain("write to", err)
}
