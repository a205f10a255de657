package apply

import (
	"context"
	"fmt"
	"time"

	"fairway.dev/fairway/apply/internal/podlog"
	"fairway.dev/fairway/apply/internal/record"
)

// LogOptions choose the lines that [Cluster.Logs] gives. The zero value is all that there are now.
type LogOptions struct {
	// Follow goes on until the context ends, with new pods and restarted containers too.
	Follow bool
	// Previous gives the run of each container before its last restart.
	Previous bool
	// Since leaves out older lines.
	Since time.Duration
	// Tail is how many of each container's last lines to give.
	Tail *int
}

// A LogLine is one line of a container's log, verbatim, or a notice about the logs.
type LogLine struct {
	Time      time.Time `json:"time"`
	Namespace string    `json:"namespace,omitempty"`
	Pod       string    `json:"pod,omitempty"`
	Container string    `json:"container,omitempty"`
	Text      string    `json:"text"`
	// Notice marks words of Fairway's own, such as why a container has no log.
	Notice bool `json:"notice,omitempty"`
	// Saved marks a line that the record kept from a failed attempt. It names no pod.
	Saved bool `json:"saved,omitempty"`
}

// Logs gives emit the logs of all the set's pods, of whichever revision, one line
// at a time. It needs no lock, and works while a run is under way. When the last
// attempt failed and its pods are gone, the lines saved from them come first.
func (c *Cluster) Logs(ctx context.Context, set Set, opts LogOptions, emit func(LogLine)) error {
	if opts.Since < 0 || opts.Tail != nil && *opts.Tail < 0 {
		return refuse("since and tail cannot be negative")
	}
	rec, err := c.existingRecord(ctx, set)
	if err != nil {
		return err
	}
	if n := len(rec.State.History); n > 0 && rec.State.History[n-1].Verdict == string(Undone) {
		emitSaved(rec.State.History[n-1], opts, emit)
	}
	reader := podlog.Reader{Client: c.objects, Members: podlog.MembersOf(rec), Since: opts.Since, Tail: opts.Tail, Emit: func(l podlog.Line) {
		emit(LogLine{Time: l.Time, Namespace: l.Namespace, Pod: l.Pod, Container: l.Name, Text: l.Text, Notice: l.Notice})
	}}
	if opts.Previous || !opts.Follow {
		pods, err := reader.Read(ctx, opts.Previous)
		if err != nil {
			return err
		}
		if n := len(rec.State.History); pods == 0 && n > 0 && rec.State.History[n-1].Verdict == string(Failed) {
			emitSaved(rec.State.History[n-1], opts, emit)
		}
		if pods == 0 {
			emit(LogLine{Time: time.Now(), Notice: true, Text: fmt.Sprintf("%s has no pods", set)})
		}
	}
	if opts.Follow {
		return reader.Follow(ctx)
	}
	return nil
}

func emitSaved(failed record.Attempt, opts LogOptions, emit func(LogLine)) {
	if opts.Since > 0 && time.Since(failed.Time) > opts.Since {
		return
	}
	emit(LogLine{Time: failed.Time, Notice: true, Text: fmt.Sprintf("the last %s failed: %s", failed.Operation, failed.Cause)})
	lines := failed.Logs
	if opts.Tail != nil {
		lines = lines[max(0, len(lines)-*opts.Tail):]
	}
	for _, text := range lines {
		emit(LogLine{Time: failed.Time, Saved: true, Text: text})
	}
}
