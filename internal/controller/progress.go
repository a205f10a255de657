package controller

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"fairway.dev/fairway/apply"
	"fairway.dev/fairway/health"
	"fairway.dev/fairway/internal/fleet"
)

// quiet is how long a step runs before what it waits for is worth a write. Trouble is always worth one.
const quiet = 2 * time.Second

// progress boils a run's events down to one line: its first trouble, else the first thing that it waits for.
type progress struct {
	began time.Time

	mu      sync.Mutex
	awaited []apply.Event
	note    string
	taken   string
	waits   func()
}

// onWait has f called whenever the run says that it waits for an object.
func (p *progress) onWait(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waits = f
}

func (p *progress) observe(e apply.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.awaited, func(other apply.Event) bool { return other.Object == e.Object })
	settled := e.Kind == apply.EventHealth && (e.Health == health.Ready || e.Health == health.Held)
	switch {
	case e.Kind == apply.EventStage:
		p.awaited, p.note = nil, ""
		if e.Stage == apply.StageUndo {
			p.note = "undoing"
		}
	case settled && i >= 0:
		p.awaited = slices.Delete(p.awaited, i, i+1)
	case settled, e.Kind != apply.EventHealth && e.Kind != apply.EventTrouble:
	case i < 0:
		if p.awaited = append(p.awaited, e); p.waits != nil {
			p.waits()
		}
	case e.Kind == apply.EventTrouble || p.awaited[i].Kind != apply.EventTrouble:
		p.awaited[i] = e
	}
}

// say reports something that is not the engine's doing.
func (p *progress) say(note string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.note = note
}

// take returns the line, and whether it is new since it was last taken.
func (p *progress) take() (_ fleet.Progress, changed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	line := fleet.Progress{Message: p.note}
	if len(p.awaited) > 0 {
		e := p.awaited[max(0, slices.IndexFunc(p.awaited, func(e apply.Event) bool { return e.Kind == apply.EventTrouble }))]
		line = fleet.Progress{Message: fmt.Sprintf("%s: %s", e.Object, e.Message), Trouble: e.Kind == apply.EventTrouble, Logs: e.Logs}
		if p.note != "" {
			line.Message = p.note + ": " + line.Message
		}
	}
	if line.Message == p.taken || !line.Trouble && time.Since(p.began) < quiet {
		return line, false
	}
	p.taken = line.Message
	return line, true
}
