package catalog

import (
	"context"

	"fairway.dev/fairway/internal/fleet"
	"fairway.dev/fairway/internal/store"
)

// configChanged starts whatever must follow from a change of configuration, in the transaction that made it.
// A document that did not change is the same pointer in before and after.
func (c *Catalog) configChanged(ctx context.Context, tx *store.Tx, before, after *fleet.Config) error {
	if err := replan(ctx, tx, before, after); err != nil {
		return err
	}
	return sourcesChanged(ctx, tx, before, after)
}
