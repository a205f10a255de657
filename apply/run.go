package apply

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fairway.dev/fairway/apply/internal/record"
	"fairway.dev/fairway/manifest"
)

// A run is a plan being carried out.
type run struct {
	*Plan
	// lock is nil while nothing is to be written.
	lock *record.Lock
	// unfinished is what an earlier run left in the record, if anything.
	unfinished *record.Run
	// found holds the objects that are in no revision, as this run or the unfinished one found them.
	found map[manifest.ID]*unstructured.Unstructured
	// inventory is the record's from before the run, once an undo has needed it.
	inventory map[manifest.ID]record.Entry
	writer    *writer
	result    Result
	err       error
}

// Run carries the plan out, once. It plans again first if the plan is over a minute
// old, or if the record or the objects have moved. When ctx ends, the run is undone.
// The Result is always filled, and the error is nil only when its Verdict is Succeeded.
func (p *Plan) Run(ctx context.Context) (Result, error) {
	results, err := Run(ctx, p)
	return results[0], err
}

// Run carries out plans for several clusters together: a failure on one undoes all.
// It returns a Result for each plan, in their order.
func Run(ctx context.Context, plans ...*Plan) ([]Result, error) {
	runs := make([]*run, len(plans))
	oneAtATime := &sync.Mutex{}
	for i, p := range plans {
		p.report.mu = oneAtATime
		runs[i] = &run{Plan: p}
	}

	// What follows a failure has its own deadline, and goes on after Ctrl-C.
	afterwards := context.WithoutCancel(ctx)
	switch {
	case !together(ctx, runs, (*run).begin):
		together(afterwards, runs, (*run).withdraw)
	case together(ctx, runs, (*run).converge):
		together(ctx, runs, (*run).commit)
	case errors.Is(context.Cause(ctx), ErrAbandoned):
		together(afterwards, runs, (*run).abandon)
	default:
		together(afterwards, runs, (*run).undo)
	}

	results := make([]Result, len(runs))
	var failures []error
	for i, r := range runs {
		results[i] = r.conclude()
		if _, secondHand := errors.AsType[failedElsewhere](r.err); r.err != nil && !secondHand {
			failures = append(failures, r.report.secrets.Error(r.err))
		}
	}
	return results, errors.Join(failures...)
}

// failedElsewhere is the error of a run that was stopped because another cluster's failed.
type failedElsewhere struct{ cluster string }

func (e failedElsewhere) Error() string {
	return fmt.Sprintf("the run on %s did not succeed", e.cluster)
}

// together does a stage on all runs at once, and reports whether all got through.
// The first error cancels the stage for the others, and becomes theirs.
func together(ctx context.Context, runs []*run, stage func(*run, context.Context) error) bool {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var wg sync.WaitGroup
	for _, r := range runs {
		wg.Go(func() {
			if err := stage(r, ctx); err != nil {
				r.err = err
				cancel(failedElsewhere{r.Cluster})
			}
		})
	}
	wg.Wait()
	for _, r := range runs {
		if r.err == nil && r.result.Verdict == "" {
			r.err = interruption(ctx)
		}
	}
	return ctx.Err() == nil
}

// interruption returns why ctx has ended, in words for people, or nil.
func interruption(ctx context.Context) error {
	cause := context.Cause(ctx)
	if errors.Is(cause, context.Canceled) {
		return interrupted{cause}
	}
	return cause
}

type interrupted struct{ error }

func (interrupted) Error() string   { return "interrupted" }
func (e interrupted) Unwrap() error { return e.error }

// conclude completes the result, so that every object has an outcome.
func (r *run) conclude() Result {
	for _, change := range r.Changes {
		r.report.skip(change.Object)
	}
	state := r.record.State
	if r.lock != nil {
		state = r.lock.Record().State
	}
	result := r.result
	result.Cluster, result.Set = r.Cluster, r.Set
	if current := state.Current(); result.Verdict != Succeeded || r.goal != destroying && r.goal != orphaning {
		result.Revision, result.Label, result.Unverified = current.Revision, current.Label, current.Unverified
	}
	result.Objects, result.Warnings = r.report.outcomesSoFar(), r.report.warningsSoFar()
	if r.err != nil {
		result.Cause, result.Logs = r.cause()
	}
	return result
}
