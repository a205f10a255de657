package store

import (
	"context"
	"database/sql"

	"github.com/riverqueue/river"
)

// Enqueue adds a job that exists only if the transaction commits. Its arguments are stored in the
// clear and are not in backups: a job names what to look at, and something must enqueue it again after a restore.
func (tx *Tx) Enqueue(ctx context.Context, args river.JobArgs, opts *river.InsertOpts) error {
	_, err := tx.store.jobs.InsertTx(ctx, tx.tx, args, opts)
	return err
}

// JobClient returns a River client on this database, for working the jobs.
func (s *Store) JobClient(config *river.Config) (*river.Client[*sql.Tx], error) {
	if config.Logger == nil {
		config.Logger = s.log
	}
	return river.NewClient(s.river, config)
}
