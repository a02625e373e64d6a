package ops

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/stack"
	"github.com/drover-vm/drover/starter/internal/progress"
)

// Copy copies files and folders to the last of the paths. A path in a guest is MACHINE:PATH. With asRoot, it acts as root in the guests.
func Copy(ctx context.Context, source stack.Options, paths []string, asRoot bool, report func(Event)) (copied guest.Copied, err error) {
	locations := make([]guest.Location, len(paths))
	for i, text := range paths {
		if locations[i] = ParseLocation(text); text == "" {
			return copied, fault.Permanent("a path is empty").Try("use . for the current folder, or MACHINE: for the home folder in a guest")
		}
	}
	if !slices.ContainsFunc(locations, func(l guest.Location) bool { return l.Machine != "" }) {
		return copied, fault.Permanent("none of the paths is in a machine").Try("write MACHINE:PATH for a source or the target, as in web-0:/tmp")
	}
	err = WithExisting(ctx, source, func(s Existing) error {
		opened := map[string]guest.FileSystem{"": guest.LocalFiles()}
		for i := range locations {
			l := &locations[i]
			if opened[l.Machine] == nil {
				files, logOut, err := s.openFiles(ctx, l.Machine, asRoot)
				if err != nil {
					return err
				}
				defer logOut()
				opened[l.Machine] = files
			}
			l.Files = opened[l.Machine]
		}
		copied, err = copyWithProgress(ctx, locations[:len(locations)-1], locations[len(locations)-1], &reporter{report: report})
		return err
	})
	return copied, err
}

// ParseLocation reads MACHINE:PATH or a local path, and leaves Files unset. As with scp, a colon after a slash is part of a local path.
func ParseLocation(text string) guest.Location {
	machine, path, found := strings.Cut(text, ":")
	if !found || machine == "" || strings.Contains(machine, "/") {
		return guest.Location{Path: text}
	}
	if path == "~" || strings.HasPrefix(path, "~/") { // SFTP starts in the home folder
		path = strings.TrimLeft(path[1:], "/")
	}
	return guest.Location{Machine: machine, Path: cmp.Or(path, ".")}
}

func (s Existing) openFiles(ctx context.Context, machine string, asRoot bool) (files guest.FileSystem, logOut func(), err error) {
	m, err := s.Machine(machine)
	if err != nil {
		return nil, nil, fault.Permanent("%w", err).Try("%s; for a local path with a colon, put ./ in front", fault.Remedy(err))
	}
	client, logOut, err := s.logIn(ctx, m)
	if err == nil {
		if files, err = client.Files(asRoot); err == nil {
			return files, logOut, nil
		}
		logOut()
	}
	return nil, nil, failureOn(m.Hostname, "log in", err)
}

func copyWithProgress(ctx context.Context, sources []guest.Location, target guest.Location, r *reporter) (guest.Copied, error) {
	row := progress.Row{Name: target.String(), State: progress.Running, Step: "copy", Began: time.Now()}
	r.emit(Event{Kind: RunStarted})
	defer r.emit(Event{Kind: RunEnded})
	copied, err := guest.Copy(ctx, sources, target, func(done, total int64) {
		now := row
		now.Done, now.Total = done, total
		r.emit(Event{Kind: StepChanged, Step: now})
	})
	r.endRow(ctx, row, err)
	return copied, err
}
