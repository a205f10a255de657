package store

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"log/slog"

	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/rivermigrate"
)

//go:embed migrations/*.sql
var migrations embed.FS

// migrate brings Fairway's tables and River's up to date. The caller holds the schema lock.
func (s *Store) migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	schema, err := goose.NewProvider(goose.Dialect(s.phrases().goose), s.writer, files)
	if err != nil {
		return err
	}
	current, newest, err := schema.GetVersions(ctx)
	if err != nil {
		return fmt.Errorf("reading the database's format: %w", err)
	}
	if current > newest {
		return fmt.Errorf("the database has format %d, and this Fairway knows formats up to %d; %w", current, newest, errNewerFormat)
	}
	if _, err := schema.Up(ctx); err != nil {
		return fmt.Errorf("migrating the database from format %d to %d: %w", current, newest, err)
	}
	if current > 0 && current < newest {
		s.log.Info("migrated the database", "from", current, "to", newest)
	}

	jobs, err := rivermigrate.New(s.river, &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	if _, err := jobs.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return fmt.Errorf("migrating the job queue: %w", err)
	}
	return nil
}
