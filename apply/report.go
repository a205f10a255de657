package apply

import (
	"slices"
	"sync"
	"time"

	"fairway.dev/fairway/apply/internal/plan"
	"fairway.dev/fairway/apply/internal/redact"
	"fairway.dev/fairway/apply/internal/wait"
	"fairway.dev/fairway/manifest"
)

// A reporter is the one way out for a run's words, so that none skips redaction.
type reporter struct {
	cluster string
	secrets *redact.Redactor
	emit    func(Event)

	// mu is shared by the reporters of plans that run together.
	mu       *sync.Mutex
	current  Stage
	warnings []string
	outcomes []ObjectResult
	position map[manifest.ID]int
}

func newReporter(cluster string, opts Options) *reporter {
	return &reporter{cluster: cluster, secrets: redact.New(opts.Sensitive...), emit: opts.Events, mu: &sync.Mutex{}, position: map[manifest.ID]int{}}
}

// send needs the lock, and an event that is redacted.
func (r *reporter) send(event Event) {
	if r.emit != nil {
		event.Time, event.Cluster, event.Stage = time.Now(), r.cluster, r.current
		r.emit(event)
	}
}

func (r *reporter) stage(stage Stage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current != stage {
		r.current = stage
		r.send(Event{Kind: EventStage})
	}
}

// warn says each thing once, also when a plan is made again.
func (r *reporter) warn(id manifest.ID, message string) {
	message = r.secrets.Text(message)
	line := Fault{Object: id, Message: message}.String()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.warnings, line) {
		r.warnings = append(r.warnings, line)
		r.send(Event{Kind: EventWarning, Object: id, Message: message})
	}
}

func (r *reporter) retrying(err error) { r.warn(manifest.ID{}, "retrying: "+err.Error()) }

func (r *reporter) outcome(id manifest.ID, outcome Outcome, message string) {
	result := ObjectResult{Object: id, Outcome: outcome, Message: r.secrets.Text(message)}
	r.mu.Lock()
	defer r.mu.Unlock()
	if i, ok := r.position[id]; ok {
		r.outcomes[i] = result
	} else {
		r.position[id], r.outcomes = len(r.outcomes), append(r.outcomes, result)
	}
	r.send(Event{Kind: EventObject, Object: id, Outcome: outcome, Message: result.Message})
}

func (r *reporter) last(id manifest.ID) (ObjectResult, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i, ok := r.position[id]
	if !ok {
		return ObjectResult{}, false
	}
	return r.outcomes[i], true
}

// skip gives an outcome to an object that has none.
func (r *reporter) skip(id manifest.ID) {
	if _, ok := r.last(id); !ok {
		r.outcome(id, Skipped, "")
	}
}

func (r *reporter) refused(items []*plan.Item, faults []plan.Fault) {
	for _, fault := range faults {
		if _, told := r.last(fault.Object); !told && fault.Object.Kind != "" {
			r.outcome(fault.Object, Errored, Fault{Field: fault.Field, Message: fault.Message}.String())
		}
	}
	for _, it := range items {
		r.skip(it.ID)
	}
}

func (r *reporter) waiting(update wait.Update) {
	event := Event{Kind: EventHealth, Object: update.ID, Health: update.Status.State, Message: r.secrets.Text(update.Status.Message)}
	if update.Trouble != "" {
		event.Kind, event.Message, event.Logs = EventTrouble, r.secrets.Text(update.Trouble), r.lines(update.Logs)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.send(event)
}

func (r *reporter) lines(lines []string) []string {
	var safe []string
	for _, line := range lines {
		safe = append(safe, r.secrets.Text(line))
	}
	return safe
}

func (r *reporter) warningsSoFar() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.warnings)
}

func (r *reporter) outcomesSoFar() []ObjectResult {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.outcomes)
}

// keep reports an object that stays where a delete was due.
func (r *reporter) keep(id manifest.ID, reason string) {
	r.outcome(id, Kept, reason)
	if reason == "" {
		return
	}
	line := r.secrets.Text(id.String() + " is kept: " + reason)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.warnings = append(r.warnings, line)
}
