package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"fairway.dev/fairway/internal/controller"
	"fairway.dev/fairway/internal/fleet"
	"fairway.dev/fairway/internal/rollout"
	"fairway.dev/fairway/internal/store"
)

// ChangeInstallations pins, unpins, suspends, resumes or uninstalls an application in some environments.
func (c *Catalog) ChangeInstallations(ctx context.Context, application string, req fleet.InstallationRequest) (started fleet.Started, err error) {
	if err := mayOrder(ctx, application, req.Skip, &req); err != nil {
		return started, err
	}
	err = c.store.Write(ctx, func(tx *store.Tx) error {
		environments, err := decide(ctx, tx, application, req)
		if err != nil {
			return err
		}
		planner, err := controller.Load(ctx, tx, application)
		if err != nil {
			return err
		}
		var numbers []int64
		switch order := orderOf(ctx, tx, req.Skip); req.Action {
		case fleet.InstallationUninstall:
			if numbers, err = planner.Uninstall(environments, req.DeleteData, order); err != nil {
				return err
			}
		case fleet.InstallationResume:
			planner.Lift(environments)
			fallthrough
		case fleet.InstallationPin, fleet.InstallationUnpin:
			planner.Revisit(environments, order)
		}
		decided, err := controller.Commit(ctx, tx, application, planner)
		if err != nil {
			return err
		}
		if req.Action != fleet.InstallationUninstall && req.Action != fleet.InstallationSuspend {
			numbers = planner.Serving(environments)
		}
		started = fleet.Started{Installations: statusesIn(planner, environments), Rollouts: numbered(decided.Rollouts, numbers)}
		subject := summarizeNames(environments)
		if req.Version != "" {
			subject += " to " + req.Version
		}
		return auditOrder(ctx, tx, "application."+string(req.Action), application, subject, req.Skip)
	})
	return started, err
}

// decide records a request in the Installation documents that it reaches, and returns their environments.
func decide(ctx context.Context, tx *store.Tx, application string, req fleet.InstallationRequest) ([]string, error) {
	planner, err := plannerFor(ctx, tx, application, "", "")
	if err != nil {
		return nil, err
	}
	if req.Version != "" {
		version, err := tx.Version(ctx, application, req.Version)
		if err := cmp.Or(err, version.CheckUsable()); err != nil {
			return nil, err
		}
	}
	chosen, err := choose(ctx, tx, planner, application, req.Scope)
	if err != nil {
		return nil, err
	}
	config, err := tx.Config(ctx)
	if err != nil {
		return nil, err
	}
	if len(chosen) == 0 {
		return nil, fleet.Errorf(fleet.ErrConflict, "%s is in no environment; see `fairway app deploy --help`", application)
	}
	specs := make([]fleet.InstallationSpec, len(chosen))
	for i, status := range chosen {
		if specs[i], err = specAfter(config, status, req); err != nil {
			return nil, err
		}
	}
	return environmentsOf(chosen), tx.PutInstallation(ctx, specs...)
}

func specAfter(config *fleet.Config, s fleet.InstallationStatus, req fleet.InstallationRequest) (fleet.InstallationSpec, error) {
	spec := config.Installation(s.Application, s.Environment)
	refuse := func(format string, args ...any) (fleet.InstallationSpec, error) {
		return spec, fleet.Errorf(fleet.ErrConflict, "%s in %s %s", s.Application, s.Environment, fmt.Sprintf(format, args...))
	}
	if req.IfRunning != "" && req.IfRunning != s.Version {
		return refuse("no longer runs %s; look again", req.IfRunning)
	}
	switch req.Action {
	case fleet.InstallationPin:
		if spec.Pin = cmp.Or(req.Version, s.Version); spec.Pin == "" {
			return refuse("runs no version to pin; name one with --version")
		}
	case fleet.InstallationUnpin:
		spec.Pin = ""
	case fleet.InstallationSuspend, fleet.InstallationResume:
		spec.Suspended = req.Action == fleet.InstallationSuspend
	case fleet.InstallationUninstall:
		if s.Suspended {
			return refuse("is suspended, so nothing is written there; see `fairway app resume %s --env %s`", s.Application, s.Environment)
		}
		spec = fleet.InstallationSpec{Application: s.Application, Environment: s.Environment, Placement: fleet.Removed}
		if env := config.Environments[s.Environment]; env != nil {
			spec.Placement = placementFor(config, config.Applications[s.Application], env, fleet.Removed)
		} else {
			spec.Placement = ""
		}
	}
	return spec, nil
}

// choose returns an application's installations within a scope, in the order of their environments.
func choose(ctx context.Context, tx *store.Tx, planner *rollout.Planner, application string, scope fleet.Scope) ([]fleet.InstallationStatus, error) {
	if scope.All() {
		return planner.Statuses(), nil
	}
	config, err := tx.Config(ctx)
	if err != nil {
		return nil, err
	}
	environments, err := inScope(config, scope)
	if err != nil {
		return nil, err
	}
	names := make([]string, len(environments))
	for i, env := range environments {
		names[i] = env.Name
	}
	chosen := statusesIn(planner, names)
	for _, name := range scope.Environments {
		if !slices.ContainsFunc(chosen, func(s fleet.InstallationStatus) bool { return s.Environment == name }) {
			return nil, fleet.Errorf(fleet.ErrNotFound, "%s is not in environment %s; see `fairway app status %[1]s`", application, name)
		}
	}
	if len(chosen) == 0 {
		return nil, fleet.Errorf(fleet.ErrNotFound, "%s is in no environment on %s; see `fairway app status %[1]s`", application, strings.Join(scope.Clusters, " or "))
	}
	return chosen, nil
}

// inScope returns the environments that a scope names, or that are on a cluster which it names, in order.
func inScope(config *fleet.Config, scope fleet.Scope) ([]*fleet.Environment, error) {
	for _, name := range scope.Environments {
		if _, err := fleet.Lookup(config.Environments, name); err != nil {
			return nil, err
		}
	}
	for _, name := range scope.Clusters {
		if _, err := fleet.Lookup(config.Clusters, name); err != nil {
			return nil, err
		}
	}
	environments := slices.DeleteFunc(fleet.Sorted(config.Environments), func(env *fleet.Environment) bool {
		return !slices.Contains(scope.Environments, env.Name) && !slices.Contains(scope.Clusters, env.Spec.Cluster)
	})
	if len(environments) == 0 {
		return nil, fleet.Errorf(fleet.ErrNotFound, "there is no environment on %s; see `fairway env list`", strings.Join(scope.Clusters, " or "))
	}
	return environments, nil
}

// statusesIn returns the statuses of those environments, given in order, in which the application is.
func statusesIn(planner *rollout.Planner, environments []string) []fleet.InstallationStatus {
	return slices.DeleteFunc(planner.Statuses(), func(s fleet.InstallationStatus) bool {
		_, found := slices.BinarySearch(environments, s.Environment)
		return !found
	})
}

func environmentsOf(statuses []fleet.InstallationStatus) []string {
	names := make([]string, len(statuses))
	for i, s := range statuses {
		names[i] = s.Environment
	}
	return names
}

// summarizeNames keeps an audit entry to a line.
func summarizeNames(names []string) string {
	const shown = 10
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// replan has rollouts take in a change of configuration. What is deleted is forgotten, and keeps running.
func replan(ctx context.Context, tx *store.Tx, before, after *fleet.Config) error {
	for name := range before.Applications {
		if after.Applications[name] == nil {
			if err := tx.DeleteLedger(ctx, name); err != nil {
				return err
			}
		}
	}
	for name := range before.Environments {
		if after.Environments[name] == nil {
			if err := tx.ForgetEnvironment(ctx, name); err != nil {
				return err
			}
		}
	}
	return tx.WakeAll(ctx)
}
