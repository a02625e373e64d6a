package activities

import (
	"context"

	"github.com/drover-vm/drover/internal/plan"
	"github.com/drover-vm/drover/internal/record"
)

// approve checks that the user has consented to a plan. If the stack has no owner, that user then becomes its owner.
func (t *attempt) approve(ctx context.Context, actual plan.Actual, p *plan.Plan) error {
	if err := t.checkConsent(p); err != nil || actual.Stored == nil || actual.Stored.Owner != "" || t.Stack.Owner == "" {
		return err
	}
	return t.saveEdit(ctx, func(rec *record.Record) error {
		rec.Owner = t.Stack.Owner
		return nil
	})
}
