package wait

import (
	"sync"
	"time"
)

// trouble is the longest-lasting cause in one wait. The zero value is none.
type trouble struct {
	since time.Time
	cause string
	// ownFault marks a cause that the rest of the set coming up will not cure.
	ownFault   bool
	recovering bool
}

// standing is how one wait is going.
type standing struct {
	trouble
	starts bool // others may depend on what it is starting
}

// grace decides when trouble becomes failure. An application often crashes
// until its database is up, so that depends on all the waits of the run.
type grace struct {
	period time.Duration

	mu    sync.Mutex
	waits map[*task]*standing
	// blocker is the wait that last kept another from failing. Asking it first
	// saves a scan of all waits at each tick of each.
	blocker   *task
	lastStart time.Time // when something last finished starting
	failed    bool
}

func (g *grace) enter(t *task, starts bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.waits[t] = &standing{starts: starts}
}

func (g *grace) leave(t *task, ready bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if ready && g.waits[t].starts {
		g.lastStart = time.Now()
	}
	delete(g.waits, t)
}

// expired records the wait's trouble, and reports whether it should now fail.
func (g *grace) expired(t *task, own trouble, now time.Time) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.waits[t].trouble = own
	if !g.overdue(own, now) || g.blocks(g.blocker, t, now) {
		return false
	}
	for other := range g.waits {
		if g.blocks(other, t, now) {
			g.blocker = other
			return false
		}
	}
	g.failed = true
	return true
}

func (g *grace) overdue(tr trouble, now time.Time) bool {
	if tr.since.IsZero() || tr.recovering || now.Sub(tr.since) < g.period {
		return false
	}
	// What it was missing may have only just come up.
	return tr.ownFault || now.Sub(g.lastStart) >= g.period
}

// blocks reports whether other is a reason for t not to fail yet.
func (g *grace) blocks(other, t *task, now time.Time) bool {
	s := g.waits[other]
	if s == nil || other == t {
		return false
	}
	if !g.overdue(s.trouble, now) {
		return s.starts && (s.since.IsZero() || s.recovering || now.Sub(s.since) < g.period)
	}
	// The first failure is the run's verdict, and the oldest trouble is most likely behind the rest.
	return !g.failed && s.since.Before(g.waits[t].since)
}

func (g *grace) oldestTrouble() (oldest *task, tr trouble) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for t, s := range g.waits {
		if !s.since.IsZero() && (oldest == nil || s.since.Before(tr.since)) {
			oldest, tr = t, s.trouble
		}
	}
	return oldest, tr
}
