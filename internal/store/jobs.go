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

// A JobCount is how many jobs of a kind are in a state.
type JobCount struct {
	Kind, State string
	Jobs        int
}

// JobCounts counts the jobs that have not ended.
func (tx *Tx) JobCounts(ctx context.Context) ([]JobCount, error) {
	return list(ctx, tx, func(row scanner) (c JobCount, err error) {
		err = row.Scan(&c.Kind, &c.State, &c.Jobs)
		return c, err
	}, "SELECT kind, CAST(state AS TEXT), count(*) FROM river_job WHERE finalized_at IS NULL GROUP BY kind, state")
}
