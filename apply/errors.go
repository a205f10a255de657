package apply

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"fairway.dev/fairway/apply/internal/kube"
	"fairway.dev/fairway/apply/internal/plan"
	"fairway.dev/fairway/apply/internal/record"
	"fairway.dev/fairway/manifest"
)

// Errors to test for with errors.Is.
var (
	// ErrUnreachable means that the API server did not answer.
	ErrUnreachable = kube.ErrUnreachable
	// ErrLocked means that another runner holds the set's lock.
	ErrLocked = record.ErrLocked
	// ErrNotFound means that there is no such set or revision.
	ErrNotFound = errors.New("not found")
	// ErrAbandoned, as the cause of a run's context, stops the run without an
	// undo and frees the lock, so that the next run carries on at once.
	ErrAbandoned = errors.New("the run was abandoned")
)

// A Refusal lists everything that validation and preflight found wrong.
type Refusal struct {
	Faults []Fault `json:"faults"`
}

func (r *Refusal) Error() string {
	lines := make([]string, len(r.Faults))
	for i, fault := range r.Faults {
		lines[i] = fault.String()
	}
	return strings.Join(lines, "\n")
}

// A Fault is one reason for a refusal. Only its Message is always set.
type Fault struct {
	Source  manifest.Source `json:"source,omitzero"`
	Object  manifest.ID     `json:"object,omitzero"`
	Field   string          `json:"field,omitempty"`
	Message string          `json:"message"`
}

// String says where, what, and what to do.
func (f Fault) String() string {
	parts := []string{f.Source.String(), strings.TrimSpace(f.Object.String()), f.Field, f.Message}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

func refusalOf(faults []plan.Fault, redact func(string) string) *Refusal {
	refusal := &Refusal{Faults: make([]Fault, len(faults))}
	for i, fault := range faults {
		fault.Message = redact(fault.Message)
		refusal.Faults[i] = Fault(fault)
	}
	slices.SortStableFunc(refusal.Faults, func(a, b Fault) int {
		return cmp.Or(strings.Compare(a.Source.File, b.Source.File), cmp.Compare(a.Source.Line, b.Source.Line))
	})
	return refusal
}

type notFound string

func (e notFound) Error() string      { return string(e) }
func (notFound) Is(target error) bool { return target == ErrNotFound }

func (s Set) notFound() error {
	return notFound(fmt.Sprintf("there is no set %q in namespace %q; `fairway list` shows the sets", s.Name, s.Namespace))
}

func revisionNotFound(set Set, number int) error {
	if number <= 0 {
		return notFound(fmt.Sprintf("set %s has no such revision; `fairway history` shows those that are stored", set))
	}
	return notFound(fmt.Sprintf("set %s has no revision %d; `fairway history` shows those that are stored", set, number))
}

func refuse(format string, args ...any) error {
	return &Refusal{Faults: []Fault{{Message: fmt.Sprintf(format, args...)}}}
}
