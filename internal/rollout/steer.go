package rollout

import (
	"fmt"
	"slices"

	"fairway.dev/fairway/internal/fleet"
)

// Steer pauses, resumes, approves or aborts a rollout, and returns its number.
func (p *Planner) Steer(request fleet.RolloutRequest, order Order) (int64, error) {
	p.now = order.At
	r, err := p.choose(request)
	if err != nil {
		return 0, err
	}
	if err := guard(r.Rollout, request); err != nil {
		return 0, err
	}
	by := "by " + order.By
	if order.Skip.Reason != "" && len(order.Skip.Gates) == 0 {
		by += ": " + order.Skip.Reason
	}
	switch request.Action {
	case fleet.RolloutPause:
		if r.PausedBy == "" {
			r.PausedBy = by[len("by "):]
		}
	case fleet.RolloutResume:
		if r.PausedBy == "" && len(order.Skip.Gates) == 0 {
			return 0, refusal(r.Rollout, "is not paused")
		}
		if p.addSkip(r, order); r.PausedBy != "" {
			r.PausedBy = ""
			p.event(r, "", "resumed", by)
		}
	case fleet.RolloutApprove:
		wave := r.awaitsApproval()
		if wave == nil || r.Failure != "" {
			return 0, refusal(r.Rollout, "needs no approval now")
		}
		wave.ApprovedBy = order.By
		p.event(r, "", "approved", fmt.Sprintf("wave %s, %s", wave.Name, by))
	case fleet.RolloutAbort:
		p.end(r, fleet.Aborted, "aborted "+by+remaining(r))
	default:
		return 0, fleet.Errorf(fleet.ErrInvalid, "a rollout has no action %q", request.Action)
	}
	return r.Number, nil
}

// choose finds the rollout that a request means. It prefers one that the action makes sense for, and then the channel's own.
func (p *Planner) choose(request fleet.RolloutRequest) (*run, error) {
	var open []*run
	for _, r := range p.runs {
		if !r.State.Ended() && (request.Channel == "" || r.Channel == request.Channel) && (request.Number == 0 || r.Number == request.Number) {
			open = append(open, r)
		}
	}
	app := p.world.Application
	switch {
	case len(open) == 0 && request.Number != 0:
		return nil, fleet.Errorf(fleet.ErrConflict, "rollout %d of %s is not in progress; see `fairway rollout list %[2]s`", request.Number, app)
	case len(open) == 0 && request.Channel != "":
		return nil, fleet.Errorf(fleet.ErrConflict, "%s has no rollout in progress on %s; see `fairway rollout list %[1]s`", app, request.Channel)
	case len(open) == 0:
		return nil, fleet.Errorf(fleet.ErrConflict, "%s has no rollout in progress; see `fairway rollout list %[1]s`", app)
	case slices.ContainsFunc(open, func(r *run) bool { return r.Channel != open[0].Channel }):
		return nil, fleet.Errorf(fleet.ErrInvalid, "%s has rollouts in progress on several channels; name one with --channel", app)
	}
	rank := func(r *run) (n int) {
		if request.Action == fleet.RolloutApprove && r.awaitsApproval() != nil || request.Action == fleet.RolloutResume && r.PausedBy != "" {
			n += 2
		}
		if r.Kind.Queues() {
			n++
		}
		return n
	}
	return slices.MaxFunc(open, func(a, b *run) int { return rank(a) - rank(b) }), nil
}

// guard refuses a request that was made with another version or wave in mind.
func guard(r fleet.Rollout, request fleet.RolloutRequest) error {
	if request.IfVersion != "" && request.IfVersion != r.Version {
		return refusal(r, "is not of "+request.IfVersion)
	}
	if request.IfWave != "" && (r.Wave >= len(r.Waves) || r.Waves[r.Wave].Name != request.IfWave) {
		return refusal(r, "is no longer at wave "+request.IfWave)
	}
	return nil
}

func refusal(r fleet.Rollout, why string) error {
	return fleet.Errorf(fleet.ErrConflict, "the rollout of %s %s on %s %s. It is %s: %s", r.Application, r.Version, r.Channel, why, r.State, r.Reason)
}

// Retry starts a rollout that has ended over again, and returns the new one's number. It passes every gate anew.
func (p *Planner) Retry(old fleet.Rollout, targets []fleet.Target, request fleet.RolloutRequest, order Order) (int64, error) {
	p.now = order.At
	if err := p.retryable(old, request); err != nil {
		return 0, err
	}
	if old.Kind == fleet.RolloutReconfigure && p.active(old.Channel) != nil {
		return 0, refusal(old, "cannot be retried while the channel has another in progress")
	}
	release := p.release(old.Release)
	whole := (&run{Rollout: old}).wholeChannel()
	if whole && (release == nil || release.Number != p.Latest(old.Channel) || release.Rollout != old.Number) {
		return 0, refusal(old, "has been followed by another, so publish that version again instead")
	}

	kind := old.Kind
	if kind == fleet.RolloutCatchUp || old.State == fleet.Succeeded && whole {
		kind = fleet.RolloutDeploy // only the environments that failed are left
	}
	r := p.start(kind, old.Channel, old.Version, order)
	r.Release, r.DeleteData, r.CrossIrreversible = old.Release, old.DeleteData, old.CrossIrreversible
	if r.wholeChannel() {
		release.Rollout, release.State, release.Withdrawn = r.Number, r.State, false
		p.edited.releases[release.Number] = true
	}
	for _, t := range targets {
		if r.wholeChannel() && t.Asked || !r.wholeChannel() && t.State != fleet.TargetSucceeded && (t.State != fleet.TargetSkipped || old.State != fleet.Succeeded) {
			p.include(r, t.Environment, t.Cluster).Asked = t.Asked
		}
	}
	return r.Number, nil
}

func (p *Planner) retryable(old fleet.Rollout, request fleet.RolloutRequest) error {
	switch {
	case !old.State.Ended():
		return refusal(old, "has not ended")
	case old.State == fleet.Superseded, old.State == fleet.Succeeded && old.Tally.Failed == 0, old.Tally.Total > 0 && old.Tally.Succeeded == old.Tally.Total && !old.Kind.Queues():
		return refusal(old, "left nothing to retry")
	case old.Kind == fleet.RolloutUninstall:
		return nil
	case p.world.Channels[old.Channel] == nil:
		return refusal(old, "has lost its channel")
	}
	if err := guard(old, request); err != nil {
		return err
	}
	return p.usable(old.Version)
}
