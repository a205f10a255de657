package link

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// A Request is one that a link received, in the API server's terms.
type Request struct {
	Time        time.Time `json:"time"`
	Verb        string    `json:"verb"`
	URL         string    `json:"url"`
	Group       string    `json:"group,omitempty"`
	Resource    string    `json:"resource,omitempty"`
	Subresource string    `json:"subresource,omitempty"`
	Namespace   string    `json:"namespace,omitempty"`
	Name        string    `json:"name,omitempty"`
	DryRun      bool      `json:"dryRun,omitempty"`
	Write       bool      `json:"write,omitempty"`
	Status      int       `json:"status,omitempty"`
}

var (
	paths = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	// What is created in these groups is a question, and is not stored.
	reviewGroups = sets.New("authentication.k8s.io", "authorization.k8s.io")
)

// describe reads a request, and leaves it fit to be forwarded.
func describe(r *http.Request) (*Request, []byte, error) {
	info, err := paths.NewRequestInfo(r)
	if err != nil {
		return nil, nil, err
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, nil, err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))

	// A create has its name in the body, and a delete its dry run.
	var sent struct {
		Metadata struct{ Name string }
		DryRun   []string
	}
	if r.Method == http.MethodPost || r.Method == http.MethodDelete {
		_ = json.Unmarshal(body, &sent) // protobuf stays unread
	}
	dryRun := r.URL.Query().Has("dryRun") || len(sent.DryRun) > 0
	return &Request{
		Time:        time.Now(),
		Verb:        info.Verb,
		URL:         r.URL.RequestURI(),
		Group:       info.APIGroup,
		Resource:    info.Resource,
		Subresource: info.Subresource,
		Namespace:   info.Namespace,
		Name:        cmp.Or(info.Name, sent.Metadata.Name),
		DryRun:      dryRun,
		Write:       r.Method != http.MethodGet && !dryRun && !reviewGroups.Has(info.APIGroup),
	}, body, nil
}

// Requests returns what the link has received, in order.
func (l *Link) Requests() []Request {
	l.mu.Lock()
	defer l.mu.Unlock()
	requests := make([]Request, len(l.requests))
	for i, r := range l.requests {
		requests[i] = *r
	}
	return requests
}

// Forget empties the list of requests.
func (l *Link) Forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests = nil
}
