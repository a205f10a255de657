package drift

import (
	"cmp"

	"fairway.dev/fairway/internal/fleet"
)

// terms say what is to be done about an installation's drift.
type terms struct {
	environment string
	policy      fleet.DriftPolicy
	// why says, where the application asks for repair, why there is none.
	why     string
	account string
}

func termsOf(config *fleet.Config, state fleet.InstallationState) terms {
	app, env := config.Applications[state.Application], config.Environments[state.Environment]
	t := terms{environment: state.Environment, policy: cmp.Or(app.Spec.Drift, fleet.DriftRepair)}
	if env != nil {
		t.account = env.Spec.ServiceAccount
	}
	switch {
	case t.policy != fleet.DriftRepair:
	case state.Hold != nil || config.Installation(state.Application, state.Environment).Suspended:
		t.why = "it is suspended"
	case env == nil || !config.Belongs(app, env):
		t.why = "the application no longer belongs in this environment"
	case env.Spec.Cluster != state.Running.Cluster:
		t.why = "the environment has moved to another cluster"
	case state.Astray:
		t.why = "its last rollout left it unsettled"
	}
	if t.why != "" {
		t.policy = fleet.DriftReport
	}
	return t
}
