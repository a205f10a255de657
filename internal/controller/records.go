package controller

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"fairway.dev/fairway/apply"
	"fairway.dev/fairway/internal/fleet"
	"fairway.dev/fairway/internal/store"
)

const (
	// serverPrefix starts the name under which every server holds locks and makes revisions.
	serverPrefix = "fairway server"
	// surveyInterval is how often the records are compared with the database, after once at the start.
	surveyInterval = time.Minute
)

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
// a server whose work this database does not know. A restart, or a set that is gone, is neither.
func Divergence(summary apply.Summary, expect fleet.Deployed) (_ fleet.Found, diverged bool) {
	current := summary.Current
	version, made := parseLabel(current.Label)
	found := fleet.Found{Place: expect.Place, Revision: current.Revision, Version: version}
	sameVersion := version == expect.Version
	switch {
	case current.Revision == 0, sameVersion && (current.Revision == expect.Revision || current.Operation == "restart"):
		return found, false
	case strings.HasPrefix(current.By, serverPrefix):
		found.VersionAt = made
		return found, !sameVersion
	}
	return found, true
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

// surveyRecords looks for installations that were changed while the server was away, or behind its back.
// It only makes that show sooner: every write is preceded by the same comparison.
func (c *Controller) surveyRecords(ctx context.Context) {
	for ok := true; ok; ok = sleep(ctx, surveyInterval) {
		byCluster := map[string][]fleet.InstallationState{}
		config, err := store.Get(ctx, c.store, func(tx *store.Tx) (*fleet.Config, error) {
			config, err := tx.Config(ctx)
			if err != nil {
				return nil, err
			}
			for name := range config.Applications {
				states, err := tx.Installations(ctx, name)
				if err != nil {
					return nil, err
				}
				for _, state := range states {
					if state.Running.Revision > 0 && !state.Astray {
						byCluster[state.Running.Cluster] = append(byCluster[state.Running.Cluster], state)
					}
				}
			}
			return config, nil
		})
		if err != nil {
			c.complain(ctx, "reading installations", err)
			continue
		}
		var surveys sync.WaitGroup
		for cluster, states := range byCluster {
			surveys.Go(func() {
				if err := c.survey(ctx, config, cluster, states); err != nil && ctx.Err() == nil {
					c.log.Debug("reading a cluster's records", "cluster", cluster, "error", err)
				}
			})
		}
		surveys.Wait()
	}
}

func (c *Controller) survey(ctx context.Context, config *fleet.Config, cluster string, states []fleet.InstallationState) error {
	ctx, cancel := context.WithTimeout(ctx, surveyInterval)
	defer cancel()
	connection, err := c.clusters.Cluster(config, cluster)
	if err != nil {
		return err
	}
	summaries, err := connection.Apply.List(ctx, "")
	if err != nil {
		return err
	}
	bySet := make(map[apply.Set]apply.Summary, len(summaries))
	for _, summary := range summaries {
		bySet[summary.Set] = summary
	}
	for _, state := range states {
		summary := bySet[SetOf(state.Application, state.Running.Place)]
		if found, diverged := Divergence(summary, state.Running); diverged && found.Revision != state.Running.Revision {
			if err := c.Diverged(ctx, state, found); err != nil {
				return err
			}
		}
	}
	return nil
}
