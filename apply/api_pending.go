package apply

import (
	"context"
	"errors"
	"time"

	"fairway.dev/fairway/health"
	"fairway.dev/fairway/manifest"
)

var errPending = errors.New("the engine is not built yet")

// A Plan is a checked change to one set on one cluster.
type Plan struct {
	Cluster string `json:"cluster,omitempty"`
	Set     Set    `json:"set"`
	// Revision is the revision that the plan starts from, or 0, and Label is its label.
	Revision int      `json:"revision"`
	Label    string   `json:"label,omitempty"`
	Changes  []Change `json:"changes"`
	Warnings []string `json:"warnings,omitempty"`
}

// Plan validates objects, compares them with the cluster, and has the API server
// check every change. It writes nothing. Faults in the objects come as one *Refusal.
func (c *Cluster) Plan(ctx context.Context, set Set, objects []manifest.Object, opts Options) (*Plan, error) {
	return nil, errPending
}

// PlanRollback plans a return to a stored revision; 0 is the one before the current.
func (c *Cluster) PlanRollback(ctx context.Context, set Set, revision int, opts Options) (*Plan, error) {
	return nil, errPending
}

// PlanDestroy plans the deletion of a set's objects, and then of its record.
func (c *Cluster) PlanDestroy(ctx context.Context, set Set, opts Options) (*Plan, error) {
	return nil, errPending
}

// PlanOrphan plans to forget a set and leave its objects running.
func (c *Cluster) PlanOrphan(ctx context.Context, set Set, opts Options) (*Plan, error) {
	return nil, errPending
}

// PlanRepair plans to put the stored revision's objects back as they were written. Running it
// makes no revision, runs no hook or Job, prunes nothing, and does not wait.
func (c *Cluster) PlanRepair(ctx context.Context, set Set, opts Options) (*Plan, error) {
	return nil, errPending
}

// Differs reports whether running the plan would change an object.
func (p *Plan) Differs() bool { return false }

// Run carries the plan out. It plans again first if the plan is over a minute old, or if the record or the
// objects have moved. When ctx ends, the run is undone. The Result is always filled, and the error is nil only when its Verdict is Succeeded.
func (p *Plan) Run(ctx context.Context) (Result, error) { return Result{}, errPending }

// Run carries out plans for several clusters together: a failure on one undoes all.
func Run(ctx context.Context, plans ...*Plan) ([]Result, error) { return nil, errPending }

// Apply plans and runs.
func (c *Cluster) Apply(ctx context.Context, set Set, objects []manifest.Object, opts Options) (Result, error) {
	return Result{}, errPending
}

// Validate does the checks that need no cluster, and returns the objects that would be sent to one.
func Validate(objects []manifest.Object) ([]manifest.Object, error) { return objects, nil }

// An Attempt is one entry of a set's history.
type Attempt struct {
	// Revision is 0 for an attempt that failed.
	Revision int       `json:"revision,omitempty"`
	Time     time.Time `json:"time"`
	// Operation is "install", "upgrade", "rollback", "restart" or "destroy".
	Operation   string   `json:"operation"`
	Verdict     Verdict  `json:"verdict"`
	Label       string   `json:"label,omitempty"`
	InputDigest string   `json:"inputDigest,omitempty"`
	By          string   `json:"by,omitempty"`
	Objects     int      `json:"objects,omitempty"`
	Unverified  string   `json:"unverified,omitempty"`
	Cause       string   `json:"cause,omitempty"`
	Logs        []string `json:"logs,omitempty"`
	Migrations  []string `json:"migrations,omitempty"`
}

// History returns the last 10 revisions and the last 10 failed attempts, oldest first.
func (c *Cluster) History(ctx context.Context, set Set) ([]Attempt, error) { return nil, errPending }

// Revision returns a stored revision and its objects, Secrets included; 0 is the current one.
func (c *Cluster) Revision(ctx context.Context, set Set, revision int) (Attempt, []manifest.Object, error) {
	return Attempt{}, nil, errPending
}

// A Summary is what a set's record says of it.
type Summary struct {
	Set Set `json:"set"`
	// Current is the revision that runs. Its Revision is 0 when there is none.
	Current Attempt `json:"current,omitzero"`
	// Last is the latest attempt, which may have failed.
	Last Attempt `json:"last,omitzero"`
	// Holder runs the set now. Interrupted says that a run was cut short, or failed and was not undone.
	Holder      string `json:"holder,omitempty"`
	Interrupted bool   `json:"interrupted,omitempty"`
}

// List returns the sets in a namespace, or in all when it is empty.
func (c *Cluster) List(ctx context.Context, namespace string) ([]Summary, error) {
	return nil, errPending
}

// Summary reads one set's record, in one request.
func (c *Cluster) Summary(ctx context.Context, set Set) (Summary, error) {
	return Summary{}, errPending
}

// A Status compares a set's revision with the cluster.
type Status struct {
	Summary
	Objects []ObjectStatus `json:"objects"`
}

// An ObjectStatus is the health and the drift of one object. One that was deleted is health.Missing.
type ObjectStatus struct {
	Object     manifest.ID   `json:"object"`
	APIVersion string        `json:"apiVersion"`
	Resource   string        `json:"resource"`
	Health     health.Status `json:"health"`
	Drift      []Drift       `json:"drift,omitempty"`
}

// Drift is a field that differs from the revision, and the field manager that changed it, when one did.
type Drift struct {
	Field   string `json:"field"`
	Manager string `json:"manager,omitempty"`
}

// Status reads the health and drift of every object of the current revision. It writes nothing.
func (c *Cluster) Status(ctx context.Context, set Set) (Status, error) { return Status{}, errPending }

// Drifted reports whether an object was changed or deleted.
func (s Status) Drifted() bool { return false }

// Healthy reports whether every object is ready, or held back on purpose.
func (s Status) Healthy() bool { return false }
