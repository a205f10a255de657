package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"fairway.dev/fairway/apply/internal/kinds"
	"fairway.dev/fairway/apply/internal/plan"
	"fairway.dev/fairway/apply/internal/record"
	"fairway.dev/fairway/manifest"
)

// destroy removes the members, runs the post-delete hooks, removes hooks,
// namespaces and CRDs, and last of all the record.
func (r *run) destroy(ctx context.Context) {
	r.report.stage(StagePrune)
	hooks := plan.Index(r.items)
	home := kinds.Named(kinds.Namespace, "", r.record.Key.Home)
	var members, rest, last []*plan.Drop
	for _, drop := range plan.Drops(r.lock.Record().State.Entries(), nil, r.served) {
		switch id := drop.Entry.ID; {
		case id == home:
			last = append(last, drop)
		case hooks[id] != nil || kinds.Contains(id):
			rest = append(rest, drop)
		default:
			members = append(members, drop)
		}
	}

	total := &pruning{done: map[manifest.ID]bool{}}
	remove := func(drops []*plan.Drop) bool {
		pruned := r.writer.prune(ctx, drops, r.occasion())
		maps.Copy(total.done, pruned.done)
		total.stuck = append(total.stuck, pruned.stuck...)
		return len(pruned.stuck) == 0
	}
	if remove(members) {
		if r.err = r.runDeleteHooks(ctx, plan.After); r.err == nil {
			remove(rest)
		} else {
			r.report.warn(manifest.ID{}, "the next destroy runs the post-delete hooks again; --orphan forgets the set without them")
		}
	}
	unknown := slices.ContainsFunc(members, func(d *plan.Drop) bool { return d.Unknown })

	recording, cancel := r.deadline(context.WithoutCancel(ctx))
	defer cancel()
	switch {
	case r.err != nil || len(total.stuck) > 0:
		r.leaveRecord(recording, total, slices.Concat(members, rest, last))
	case unknown && r.goal == destroying:
		r.report.warn(manifest.ID{}, "the record stays, for the objects that could not be seen; destroy the set again later")
		r.unrecorded(r.lock.Release(recording, total.forget))
	default:
		r.removeRecord(recording, func() bool { return remove(last) }, total)
	}
}

// removeRecord follows the removal of the namespace that holds it, if that is
// the set's. Deleting that namespace takes the record along, and ends the lock.
func (r *run) removeRecord(ctx context.Context, removeHome func() bool, total *pruning) {
	if !removeHome() {
		r.leaveRecord(ctx, total, nil)
		return
	}
	if err := r.lock.Remove(ctx); err != nil && !errors.Is(err, record.ErrLost) {
		r.err, r.result.Verdict = fmt.Errorf("the objects are gone, and the record is not; destroy the set again: %w", err), Failed
	}
}

// leaveRecord ends a destroy that did not get through, so that the next one can.
func (r *run) leaveRecord(ctx context.Context, total *pruning, drops []*plan.Drop) {
	r.result.Verdict, r.result.Remaining = Failed, total.stuck
	if r.err == nil {
		r.err = fmt.Errorf("%s: %s", total.stuck[0].Object, total.stuck[0].Message)
	}
	for _, drop := range drops {
		id := drop.Entry.ID
		switch last, tried := r.report.last(id); {
		case total.done[id] || slices.ContainsFunc(total.stuck, func(stuck ObjectResult) bool { return stuck.Object == id }):
		case r.writer.touched[id] != nil && tried && last.Outcome != Deleted: // a hook
			r.result.Remaining = append(r.result.Remaining, last)
		case !tried && r.world.Live[id] != nil:
			r.result.Remaining = append(r.result.Remaining, ObjectResult{Object: id, Outcome: Skipped})
		}
	}
	r.unrecorded(r.lock.Release(ctx, func(s *record.State) {
		total.forget(s)
		s.Add(r.failedAttempt())
	}))
}
