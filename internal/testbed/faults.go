package testbed

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"
)

// A Request is one that a link received.
type Request struct {
	Time        time.Time
	Verb        string // get, list, watch, create, update, patch, delete or deletecollection
	URL         string // path and query
	Group       string
	Resource    string // plural, as in the path; empty for discovery
	Subresource string
	Namespace   string
	Name        string
	DryRun      bool
	Write       bool // it asks for a lasting change: no dry run, no access review
	Status      int  // of the reply; 0 while there is none
}

func (r Request) String() string { return fmt.Sprintf("%s %s (%d)", r.Verb, r.URL, r.Status) }

// Requests returns what the link has received since it was opened or told to Forget.
func (l *Link) Requests(t testing.TB) []Request {
	t.Helper()
	var requests []Request
	control(t, http.MethodGet, l.path+"/requests", nil, &requests)
	return requests
}

// Writes returns those Requests that asked for a lasting change, whatever the reply.
func (l *Link) Writes(t testing.TB) []Request {
	t.Helper()
	return slices.DeleteFunc(l.Requests(t), func(r Request) bool { return !r.Write })
}

// Forget empties the list of Requests.
func (l *Link) Forget(t testing.TB) {
	t.Helper()
	control(t, http.MethodDelete, l.path+"/requests", nil, nil)
}

// Cut resets the link's connections, and every new one until Restore.
func (l *Link) Cut(t testing.TB) {
	t.Helper()
	control(t, http.MethodPut, l.path+"/cut", nil, nil)
}

// Restore undoes Cut.
func (l *Link) Restore(t testing.TB) {
	t.Helper()
	control(t, http.MethodDelete, l.path+"/cut", nil, nil)
}

// SetLatency delays every request by d.
func (l *Link) SetLatency(t testing.TB, d time.Duration) {
	t.Helper()
	control(t, http.MethodPut, l.path+"/latency", d.String(), nil)
}

// DropWatches breaks off the link's open watches. New ones work.
func (l *Link) DropWatches(t testing.TB) {
	t.Helper()
	control(t, http.MethodDelete, l.path+"/watches", nil, nil)
}

// A Match selects requests by the fields that are set. The zero Match selects all.
type Match struct {
	Verb        string
	Resource    string
	Subresource string
	Namespace   string
	Name        string
	URL         string // a part of the path and query
	Body        string // a part of the body
	Write       bool
	DryRun      bool
}

// An Action is what a Fault does to a request.
type Action string

// The actions of a Fault.
const (
	Reject    Action = "reject"     // answer with the fault's Status; the cluster never sees the request
	Reset     Action = "reset"      // reset the connection; the cluster never sees the request
	LoseReply Action = "lose-reply" // let the cluster carry it out, then reset the connection
	Hold      Action = "hold"       // keep it from the cluster until Clear; it is dropped if the client goes first
	HoldReply Action = "hold-reply" // let the cluster carry it out, and keep the reply until Clear
)

// Always, as a Fault's Times, strikes until the fault is cleared.
const Always = -1

// A Fault strikes matching requests, counted from when it is injected.
type Fault struct {
	Match  Match
	Nth    int // the first matching request to strike; 0 means 1
	Times  int // how many to strike from there on; 0 means 1
	Action Action
	Status int // for Reject; 0 means 500, and 429 comes with Retry-After: 1
}

// An Injected is a Fault in force.
type Injected struct{ path string }

// Inject puts a fault in force. Where several would strike one request, the oldest does.
func (l *Link) Inject(t testing.TB, f Fault) *Injected {
	t.Helper()
	var id string
	control(t, http.MethodPost, l.path+"/faults", f, &id)
	return &Injected{l.path + "/faults/" + id}
}

// Struck returns a channel that delivers the first request that the fault strikes. With LoseReply
// and HoldReply, that is once the cluster has answered.
func (f *Injected) Struck(t testing.TB) <-chan Request {
	struck := make(chan Request, 1)
	go func(ctx context.Context) {
		var r Request
		if call(ctx, http.MethodGet, f.path+"/first", nil, &r) == nil {
			struck <- r
		}
	}(t.Context())
	return struck
}

// Wait returns the first request that the fault strikes, and fails the test if none comes.
func (f *Injected) Wait(t testing.TB) Request {
	t.Helper()
	select {
	case r := <-f.Struck(t):
		return r
	case <-time.After(Patience):
		t.Fatalf("no request met the fault in %s", Patience)
		return Request{}
	}
}

// Clear ends the fault, lets what it holds go on, and returns how many requests it struck.
func (f *Injected) Clear(t testing.TB) int {
	t.Helper()
	var struck int
	control(t, http.MethodDelete, f.path, nil, &struck)
	return struck
}
