package guest

import (
	_ "embed" // for the scripts
	"fmt"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/drover-vm/drover/internal/tree"
)

var (
	//go:embed scripts/owners.sh
	ownersScript string
	//go:embed scripts/settle.sh
	settleScript string
)

// Transfer is a file or a folder to put into the guest.
type Transfer struct {
	Tree   *tree.Tree
	Target string
	// Mode is the mode of a single file, as chmod takes it. The entries of a folder keep their own modes.
	Mode uint32
	// Owner is USER or USER:GROUP, or empty for root.
	Owner string
	// Except has the paths in the guest that other transfers write.
	Except []string
}

// ownerID is an owner, as numbers.
type ownerID struct{ user, group int }

// Send makes each target the same as its tree. It sends only what has changed since the last transfer to that target.
// A file appears only once it is complete. A file that Drover sent earlier and that is no longer in the folder is deleted, unless the guest has changed it.
//
// An owner may not exist yet. Its files then belong to root, and unknownOwners lists it. A later call gives them to that owner.
// report is called with the bytes that have been sent, from several goroutines.
func (c *Client) Send(transfers []Transfer, report func(done, total int64)) (unknownOwners []string, err error) {
	stop := c.KeepAlive(15*time.Second, 2*time.Minute) // A transfer has no deadline of its own.
	defer stop()
	owners, unknownOwners, err := c.lookUpOwners(transfers)
	if err != nil {
		return nil, err
	}
	return unknownOwners, c.withFiles(func(f *rootFiles) error {
		if err := f.removePartialFiles(); err != nil {
			return err
		}
		manifests, err := f.listManifests()
		if err != nil {
			return err
		}
		var senders []*sender
		var done atomic.Int64
		var total int64
		for _, t := range transfers {
			s := &sender{rootFiles: f, Transfer: t, manifests: manifests, prefix: fmt.Sprintf(".drover-%s-%d-", f.id, len(senders))}
			s.count = func(n int64) { report(done.Add(n), total) }
			if id, exists := owners[t.Owner]; exists {
				s.owner, s.id = t.Owner, id
			}
			if err := s.compare(); err != nil {
				return err
			}
			if s.hasWork() {
				senders, total = append(senders, s), total+s.bytes()
			}
		}
		if len(senders) == 0 {
			return nil
		}
		return c.sendAll(f, senders)
	})
}

func (c *Client) sendAll(f *rootFiles, senders []*sender) error {
	var targets, temporaries []string
	for _, s := range senders {
		targets, temporaries = append(targets, s.Target), append(temporaries, s.temporaries()...)
	}
	// What an interrupted transfer has sent must be on the disk before a manifest says so.
	if slices.ContainsFunc(senders, func(s *sender) bool { return s.resumed }) {
		if _, err := requireSuccess(c.sudo(settleScript)); err != nil {
			return err
		}
	}
	if err := f.put(f.partialList(), strings.Join(temporaries, "\x00"), 0o600); err != nil {
		return err
	}
	for _, s := range senders {
		if err := s.send(); err != nil {
			c.lost = true // Ending the connection deletes the temporary files.
			return err
		}
	}
	if _, err := requireSuccess(c.sudo(settleScript, targets...)); err != nil {
		return err
	}
	for _, s := range senders {
		if err := s.saveManifest(); err != nil {
			return err
		}
	}
	return f.Remove(f.partialList())
}

func (c *Client) lookUpOwners(transfers []Transfer) (known map[string]ownerID, unknown []string, err error) {
	var names []string
	for _, t := range transfers {
		if t.Owner != "" && !slices.Contains(names, t.Owner) {
			names = append(names, t.Owner)
		}
	}
	if len(names) == 0 {
		return nil, nil, nil
	}
	text, err := requireSuccess(c.sudo(ownersScript, names...))
	if err != nil {
		return nil, nil, fmt.Errorf("look up the owners of the files: %w", err)
	}
	lines := strings.Split(text+strings.Repeat("\n", len(names)), "\n") // A missing line counts as an unknown owner.
	known = map[string]ownerID{}
	for i, name := range names {
		var id ownerID
		if _, err := fmt.Sscan(lines[i], &id.user, &id.group); err == nil {
			known[name] = id
		} else {
			unknown = append(unknown, name)
		}
	}
	return known, unknown, nil
}

// removePartialFiles deletes the temporary files of a transfer that a power cut has ended, or whose connection the guest still thinks is open.
func (f *rootFiles) removePartialFiles() error {
	folder := path.Dir(f.partialList())
	lists, err := f.ReadDir(folder)
	if err != nil {
		return ignoreNotExist(err)
	}
	for _, list := range lists {
		text, err := f.read(path.Join(folder, list.Name()))
		if err != nil {
			return err
		}
		for name := range strings.SplitSeq(text+"\x00"+path.Join(folder, list.Name()), "\x00") {
			_ = f.Remove(name) // Most of them were never created, or have their real names now.
		}
	}
	return nil
}
