package link

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// An Action is what a fault does to a request.
type Action string

// The actions. The last two let the cluster carry the request out first.
const (
	Reject    Action = "reject"
	Reset     Action = "reset"
	Hold      Action = "hold"
	LoseReply Action = "lose-reply"
	HoldReply Action = "hold-reply"
)

var actions = []Action{Reject, Reset, Hold, LoseReply, HoldReply}

func (a Action) afterReply() bool { return a == LoseReply || a == HoldReply }

// A Match selects requests by the fields that are set. URL and Body are parts of those.
type Match struct {
	Verb, Resource, Subresource, Namespace, Name string
	URL, Body                                    string
	Write, DryRun                                bool
}

func (m Match) selects(r *Request, body []byte) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	return is(m.Verb, r.Verb) && is(m.Resource, r.Resource) && is(m.Subresource, r.Subresource) &&
		is(m.Namespace, r.Namespace) && is(m.Name, r.Name) &&
		(!m.Write || r.Write) && (!m.DryRun || r.DryRun) &&
		strings.Contains(r.URL, m.URL) && bytes.Contains(body, []byte(m.Body))
}

// A Fault strikes Times matching requests from the Nth on, or all of them if Times is negative.
type Fault struct {
	Match      Match
	Nth, Times int
	Action     Action
	Status     int

	matched, struck int // under the link's lock
	once            sync.Once
	first           Request
	announced       chan struct{}
	cleared         context.Context
	clear           context.CancelFunc
}

// Inject puts a fault in force, and returns its number.
func (l *Link) Inject(f *Fault) (int, error) {
	if !slices.Contains(actions, f.Action) {
		return 0, fmt.Errorf("action %q is none of %s", f.Action, actions)
	}
	f.Nth, f.Times, f.Status = cmp.Or(f.Nth, 1), cmp.Or(f.Times, 1), cmp.Or(f.Status, http.StatusInternalServerError)
	f.announced = make(chan struct{})
	f.cleared, f.clear = context.WithCancel(context.Background())
	l.mu.Lock()
	defer l.mu.Unlock()
	l.faults = append(l.faults, f)
	return len(l.faults), nil
}

// Fault returns the fault with the given number, or nil.
func (l *Link) Fault(number int) *Fault {
	l.mu.Lock()
	defer l.mu.Unlock()
	if number < 1 || number > len(l.faults) {
		return nil
	}
	return l.faults[number-1]
}

// Clear ends a fault, lets what it holds go on, and returns how many requests it struck.
func (l *Link) Clear(f *Fault) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	f.clear()
	return f.struck
}

// First waits for the first request that the fault strikes.
func (f *Fault) First(ctx context.Context) (Request, error) {
	select {
	case <-f.announced:
		return f.first, nil
	case <-ctx.Done():
		return Request{}, ctx.Err()
	}
}

// due counts a request if it matches, and reports whether its turn has come.
func (f *Fault) due(r *Request, body []byte) bool {
	if f.cleared.Err() != nil || !f.Match.selects(r, body) {
		return false
	}
	f.matched++
	return f.matched >= f.Nth && (f.Times < 0 || f.struck < f.Times)
}

func (f *Fault) announce(r Request) {
	f.once.Do(func() {
		f.first = r
		close(f.announced)
	})
}

// strike holds or breaks the request of ctx. It returns only if that is to go on.
func (f *Fault) strike(ctx context.Context, r Request) {
	f.announce(r)
	if f.Action == Reset || f.Action == LoseReply {
		reset(ctx.Value(connKey{}).(net.Conn))
		panic(http.ErrAbortHandler)
	}
	select {
	case <-f.cleared.Done():
	case <-ctx.Done():
		panic(http.ErrAbortHandler)
	}
}

// reject answers as an API server would.
func reject(w http.ResponseWriter, code int) {
	status := apierrors.NewGenericServerResponse(code, "", schema.GroupResource{}, "", "injected fault", 0, false).ErrStatus
	status.APIVersion, status.Kind = "v1", "Status"
	if code == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(status) // the client may have gone
}
