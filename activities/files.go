package activities

import (
	"context"
	"slices"
	"strings"

	"github.com/drover-vm/drover/internal/fault"
	"github.com/drover-vm/drover/internal/guest"
	"github.com/drover-vm/drover/internal/provider"
	"github.com/drover-vm/drover/internal/seal"
	"github.com/drover-vm/drover/internal/tree"
	"github.com/drover-vm/drover/templates"
)

// FilesStep is the input of SendFiles.
type FilesStep struct {
	// OnlyOwners is true for the step after the commands. Every owner must exist by then.
	OnlyOwners bool `json:"onlyOwners,omitempty"`
	Step
}

// SendFiles sends the files that a guest lacks: the user's, the roles', and local packages and scripts. It has no deadline.
func (a *Activities) SendFiles(ctx context.Context, in FilesStep) error {
	return a.changeMachine(ctx, in.Step, func(m *machine) error {
		p, err := m.provisioner(ctx, in.Streams)
		if err != nil {
			return err
		}
		if err := m.admit(ctx); err != nil {
			return err
		}
		return m.withSSH(ctx, func(client *guest.Client, state provider.State) error {
			p.load(state)
			var others []guest.Transfer
			if !in.OnlyOwners {
				if others, err = p.otherTransfers(); err != nil {
					return asPermanent(err)
				}
			}
			unknown, err := p.sendFiles(ctx, client, others)
			if err == nil && in.OnlyOwners && len(unknown) > 0 {
				return fault.Permanent("the guest has no user or group for the owner %s", strings.Join(unknown, ", ")).
					Try("correct `owner`, or create it with a package or a command, and run `drover up`")
			}
			return err
		})
	})
}

// otherTransfers returns the transfers that are not entries of `files`.
func (p *provisioner) otherTransfers() (transfers []guest.Transfer, err error) {
	source, todo := p.source(), p.todo()
	files, err := source.RoleFiles(todo)
	for _, f := range files {
		transfers = append(transfers, guest.Transfer{Tree: tree.OfText(f.Content), Target: f.Path, Mode: f.Mode})
	}
	for _, ref := range source.Staged(todo) {
		transfers = append(transfers, guest.Transfer{Tree: p.trees[ref], Target: source.StagedPath(ref), Mode: 0o700})
	}
	return transfers, err
}

// sendFiles sends the pending entries of `files`, and other transfers. An entry stays pending while its owner does not exist.
func (p *provisioner) sendFiles(ctx context.Context, client *guest.Client, transfers []guest.Transfer) (unknownOwners []string, err error) {
	files := p.want.Profile.FirstBoot.Files
	for _, i := range p.todo().Indexes(templates.FilesKey) {
		f := files[i]
		transfer := guest.Transfer{Tree: p.trees[f.Content], Target: f.Path, Mode: f.Permissions(), Owner: f.Owner, Except: p.want.Profile.FirstBoot.FilesInside(f)}
		if f.Content.Class() != seal.Local {
			transfer.Tree = tree.OfText(p.want.Texts[f.Content])
		}
		transfers = append(transfers, transfer)
	}
	if len(transfers) == 0 {
		return nil, nil
	}
	unknownOwners, err = client.Send(transfers, func(done, total int64) { p.report(Status{Doing: "sending", Done: done, Total: total}) })
	if err != nil {
		return nil, err
	}
	return unknownOwners, p.complete(ctx, func(item templates.Item) bool {
		return item.Key == templates.FilesKey && !slices.Contains(unknownOwners, files[item.Index].Owner)
	})
}
