package catalog

import (
	"context"
	"fmt"
	"slices"

	"fairway.dev/fairway/internal/auth"
	"fairway.dev/fairway/internal/controller"
	"fairway.dev/fairway/internal/fleet"
	"fairway.dev/fairway/internal/rollout"
	"fairway.dev/fairway/internal/store"
)

var releaseActions = map[fleet.Cause]string{
	fleet.CausePublished: "release.publish",
	fleet.CausePromoted:  "release.promote",
	fleet.CauseRollback:  "release.rollback",
}

// Release publishes, promotes or rolls back, and returns the rollout that carries it out.
func (c *Catalog) Release(ctx context.Context, application string, req fleet.ReleaseRequest) (started fleet.Rollout, err error) {
	if err := mayOrder(ctx, application, req.Skip, &req); err != nil {
		return started, err
	}
	err = c.store.Write(ctx, func(tx *store.Tx) error {
		planner, err := plannerFor(ctx, tx, application, req.Channel, req.Version)
		if err != nil {
			return err
		}
		number, err := planner.Release(req, orderOf(ctx, tx, req.Skip))
		if err != nil {
			return err
		}
		rollouts, err := commitRollouts(ctx, tx, application, planner, number)
		if err != nil {
			return err
		}
		started = rollouts[0]
		return auditOrder(ctx, tx, releaseActions[req.Cause], application, subjectOf(started), req.Skip)
	})
	return started, err
}

// PreviewRelease says what a request for a release would change, and where. It is refused as the request would be.
func (c *Catalog) PreviewRelease(ctx context.Context, application string, req fleet.ReleaseRequest) (preview fleet.Preview, err error) {
	if err := auth.Require(ctx, fleet.Viewer, application); err != nil {
		return preview, err
	}
	if err := fleet.Validate(&req).Err(); err != nil {
		return preview, err
	}
	var prospects []rollout.Prospect
	err = c.store.Read(ctx, func(tx *store.Tx) error {
		planner, err := plannerFor(ctx, tx, application, req.Channel, req.Version)
		if err != nil {
			return err
		}
		if preview.Version, err = planner.Resolve(req, orderOf(ctx, tx, req.Skip)); err == nil {
			preview.Latest, prospects = planner.Latest(req.Channel), planner.Prospects(req.Channel, preview.Version, false)
		}
		return err
	})
	if err != nil {
		return preview, err
	}
	for i := range prospects {
		check := &prospects[i].Check
		check.Back, check.CrossIrreversible = check.Back || req.Cause == fleet.CauseRollback, req.CrossIrreversible
	}
	preview.Environments, err = c.controller.Preview(ctx, prospects)
	return preview, err
}

// Releases returns the releases of an application, newest first, or those of every application that the actor can see.
func (c *Catalog) Releases(ctx context.Context, application string) ([]fleet.Release, error) {
	return fromPlanners(ctx, c, application, (*rollout.Planner).Releases)
}

// publishAutomatically releases a new version on the channels that take every version, and returns their rollouts.
func publishAutomatically(ctx context.Context, tx *store.Tx, config *fleet.Config, v fleet.Version, skip fleet.Skip) ([]fleet.Rollout, error) {
	planner, err := controller.Load(ctx, tx, v.Application)
	if err != nil {
		return nil, err
	}
	var numbers []int64
	for _, channel := range fleet.Sorted(config.Channels) {
		if channel.Spec.Publish != fleet.Automatic {
			continue
		}
		req := fleet.ReleaseRequest{Cause: fleet.CausePublished, Channel: channel.Name, Version: v.Name}
		number, err := planner.Release(req, orderOf(ctx, tx, skip))
		if err == nil {
			err = auditOrder(ctx, tx, releaseActions[req.Cause], v.Application, fmt.Sprintf("%s on %s", v.Name, channel.Name), skip)
		}
		if err != nil {
			return nil, err
		}
		numbers = append(numbers, number)
	}
	return commitRollouts(ctx, tx, v.Application, planner, numbers...)
}

// automaticRollouts returns a version's latest rollout on each channel that takes
// every version, so that a pipeline which is run again comes to the same verdict.
func automaticRollouts(ctx context.Context, tx *store.Tx, config *fleet.Config, v fleet.Version) ([]fleet.Rollout, error) {
	planner, err := controller.Load(ctx, tx, v.Application)
	if err != nil {
		return nil, err
	}
	var rollouts []fleet.Rollout
	for _, release := range planner.Releases() {
		channel := config.Channels[release.Channel]
		if release.Version != v.Name || channel == nil || channel.Spec.Publish != fleet.Automatic ||
			slices.ContainsFunc(rollouts, func(r fleet.Rollout) bool { return r.Channel == release.Channel }) {
			continue
		}
		r, err := tx.Rollout(ctx, v.Application, release.Rollout)
		if err != nil {
			return nil, err
		}
		rollouts = append(rollouts, r)
	}
	return rollouts, nil
}

// plannerFor loads an application's planner, having checked that it and any channel or version named exist.
func plannerFor(ctx context.Context, tx *store.Tx, application, channel, version string) (*rollout.Planner, error) {
	config, err := tx.Config(ctx)
	if err != nil {
		return nil, err
	}
	if err := checkNames(ctx, config, application, channel); err != nil {
		return nil, err
	}
	if version != "" {
		if _, err := tx.Version(ctx, application, version); err != nil {
			return nil, err
		}
	}
	return controller.Load(ctx, tx, application)
}

// checkNames fails if an application or a channel is named, and does not exist.
func checkNames(ctx context.Context, config *fleet.Config, application, channel string) error {
	if application != "" && config.Applications[application] == nil {
		return fleet.NotFound("application", application, visibleNames(ctx, config, fleet.KindApplication))
	}
	if channel == "" {
		return nil
	}
	_, err := fleet.Lookup(config.Channels, channel)
	return err
}

// fromPlanners gathers something from the planner of one application, or from those of all that the actor can see.
func fromPlanners[T any](ctx context.Context, c *Catalog, application string, get func(*rollout.Planner) []T) ([]T, error) {
	if err := auth.Require(ctx, fleet.Viewer, application); err != nil {
		return nil, err
	}
	return store.Get(ctx, c.store, func(tx *store.Tx) ([]T, error) {
		config, err := tx.Config(ctx)
		if err != nil {
			return nil, err
		}
		names := []string{application}
		if application == "" {
			names = visibleNames(ctx, config, fleet.KindApplication)
		}
		items := []T{}
		for _, name := range names {
			planner, err := plannerFor(ctx, tx, name, "", "")
			if err != nil {
				return nil, err
			}
			items = append(items, get(planner)...)
		}
		return items, nil
	})
}

// mayOrder checks a request that starts or steers a rollout. To skip an approval is to give one.
func mayOrder(ctx context.Context, application string, skip fleet.Skip, request any) error {
	role := fleet.Deployer
	if skip.Has(fleet.GateApproval) {
		role = fleet.Approver
	}
	if err := auth.Require(ctx, role, application); err != nil {
		return err
	}
	return fleet.Validate(request).Err()
}

func orderOf(ctx context.Context, tx *store.Tx, skip fleet.Skip) rollout.Order {
	return rollout.Order{By: auth.Actor(ctx).Name, At: tx.Now(), Skip: skip}
}

func auditOrder(ctx context.Context, tx *store.Tx, action, application, subject string, skip fleet.Skip) error {
	if len(skip.Gates) > 0 {
		subject += ", skipping " + skip.String()
	}
	return auth.Audit(ctx, tx, auth.Act{Action: action, Application: application, Subject: subject, Reason: skip.Reason})
}

func subjectOf(r fleet.Rollout) string {
	return fmt.Sprintf("%s on %s (rollout %d)", r.Version, r.Channel, r.Number)
}

// commitRollouts stores what a planner decides, and returns some of its rollouts as they then stand.
func commitRollouts(ctx context.Context, tx *store.Tx, application string, planner *rollout.Planner, numbers ...int64) ([]fleet.Rollout, error) {
	decided, err := controller.Commit(ctx, tx, application, planner)
	return numbered(decided.Rollouts, numbers), err
}

func numbered(rollouts []fleet.Rollout, numbers []int64) []fleet.Rollout {
	return slices.DeleteFunc(append([]fleet.Rollout{}, rollouts...), func(r fleet.Rollout) bool { return !slices.Contains(numbers, r.Number) })
}
