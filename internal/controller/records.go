package controller

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"fairway.dev/fairway/apply"
	"fairway.dev/fairway/internal/fleet"
	"fairway.dev/fairway/internal/store"
)

// serverPrefix starts the name under which every server holds locks and makes revisions.
const serverPrefix = "fairway server"

// labelOf is what a revision says of its version. The time lets a server with an old database see that it is behind.
func labelOf(v fleet.Version) string {
	return fmt.Sprintf("%s (%s)", v.Name, v.CreatedAt.UTC().Format(time.RFC3339Nano))
}

func parseLabel(label string) (version string, made time.Time) {
	version, rest, _ := strings.Cut(label, " (")
	made, err := time.Parse(time.RFC3339Nano, strings.TrimSuffix(rest, ")"))
	if err != nil {
		return "", time.Time{}
	}
	return version, made
}

// Divergence reports whether a set has moved from what this server left there: by hand, or by
// a server whose work this database does not know. A set that is gone is neither.
func Divergence(summary apply.Summary, expect fleet.Deployed) (_ fleet.Found, diverged bool) {
	current := summary.Current
	version, made := parseLabel(current.Label)
	found := fleet.Found{Place: expect.Place, Revision: current.Revision, Version: version}
	sameVersion := version == expect.Version
	switch {
	case current.Revision == 0, sameVersion && current.Revision == expect.Revision:
		return found, false
	case strings.HasPrefix(current.By, serverPrefix):
		found.VersionAt = made
		return found, !sameVersion
	}
	return found, true
}

// checkWayBack fails with a divergedError if a revert or a removal would take away more than it was decided
// for: what a server has put there since, unknown to this database. A restored backup can hold such a step.
func (s *site) checkWayBack(ctx context.Context) error {
	summary, err := s.Apply.Summary(ctx, s.set)
	if errors.Is(err, apply.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	current, step := summary.Current, s.step
	version, made := parseLabel(current.Label)
	back := current.Revision <= step.Revision || step.Action == fleet.StepRevert && version == step.Version
	expected := version == step.Expect.Version && current.Revision <= step.Expect.Revision
	if back || expected || step.Overwrite || !strings.HasPrefix(current.By, serverPrefix) {
		return nil
	}
	return divergedError{fleet.Found{Place: step.Place, Revision: current.Revision, Version: version, VersionAt: made}}
}

type divergedError struct{ fleet.Found }

func (e divergedError) Error() string {
	return fmt.Sprintf("the cluster has revision %d, which this server did not put there", e.Revision)
}

// Diverged suspends an installation for what Divergence found, unless a rollout has changed it since state was read.
func (c *Controller) Diverged(ctx context.Context, state fleet.InstallationState, found fleet.Found) error {
	return c.store.Write(ctx, func(tx *store.Tx) error {
		planner, err := Load(ctx, tx, state.Application)
		if err != nil {
			return err
		}
		planner.Diverged(state.Environment, state.Running, found, tx.Now())
		_, err = Commit(ctx, tx, state.Application, planner)
		return err
	})
}
