package wait_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fairway.dev/fairway/apply/internal/kube"
	"fairway.dev/fairway/apply/internal/wait"
	"fairway.dev/fairway/health"
	"fairway.dev/fairway/internal/testbed"
)

const grace = 2 * time.Second

// bench is a namespace with a Waiter on it.
type bench struct {
	*testbed.Link
	*wait.Waiter
	t   *testing.T
	ctx context.Context
	ns  string

	mu      sync.Mutex
	updates []timedUpdate
}

type timedUpdate struct {
	wait.Update
	at time.Time
}

// newBench acts as a user with rights in that namespace only.
func newBench(t *testing.T) *bench {
	t.Parallel()
	c := testbed.Cluster(t, 0)
	b := &bench{t: t, ns: c.Namespace(t)}
	b.Link = c.NamespaceAdmin(t, b.ns)
	var cancel context.CancelFunc
	b.ctx, cancel = context.WithTimeout(t.Context(), testbed.Patience)
	t.Cleanup(cancel)
	b.newWaiter(wait.Options{FailureGrace: grace})
	return b
}

func (b *bench) newWaiter(options wait.Options) {
	client, err := kube.New(b.Config)
	if err != nil {
		b.t.Fatal(err)
	}
	options.Selector, options.Writer = "member", client
	options.Report = func(u wait.Update) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.updates = append(b.updates, timedUpdate{u, time.Now()})
	}
	b.Waiter = wait.New(b.ctx, client, options)
	b.t.Cleanup(b.Close)
}

func (b *bench) write(yaml string) wait.Object {
	b.t.Helper()
	return objectOf(b.Apply(b.t, b.ns, yaml))
}

func objectOf(live *unstructured.Unstructured) wait.Object {
	return wait.Object{Resource: live.GroupVersionKind().GroupVersion().WithResource(strings.ToLower(live.GetKind()) + "s"), Live: live}
}

func (b *bench) succeeds(o wait.Object, state health.State, words string) {
	b.t.Helper()
	if status, err := b.Ready(b.ctx, o); err != nil || status.State != state || !strings.Contains(status.Message, words) {
		b.t.Fatalf("got %q, %v; want %s with %q", status, err, state, words)
	}
}

// fails expects a verdict, and not the deadline.
func (b *bench) fails(o wait.Object, words ...string) wait.Error {
	b.t.Helper()
	_, err := b.Ready(b.ctx, o)
	if errors.Is(err, context.DeadlineExceeded) {
		b.t.Fatalf("no verdict: %v", err)
	}
	return b.says(err, words...)
}

func (b *bench) says(err error, words ...string) wait.Error {
	b.t.Helper()
	failure, ok := errors.AsType[*wait.Error](err)
	if !ok {
		b.t.Fatalf("got %v, want a failure with %q", err, words)
	}
	for _, word := range words {
		if !strings.Contains(failure.Cause, word) {
			b.t.Errorf("%q lacks %q", failure.Cause, word)
		}
	}
	return *failure
}

// firstTrouble is zero while none has been reported.
func (b *bench) firstTrouble() time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.IndexFunc(b.updates, func(u timedUpdate) bool { return u.Trouble != "" }); i >= 0 {
		return b.updates[i].at
	}
	return time.Time{}
}

func (b *bench) briefly(d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(b.ctx, d)
	b.t.Cleanup(cancel)
	return ctx
}

func (b *bench) count(verb, resource string) int {
	return len(slices.DeleteFunc(b.Requests(b.t), func(r testbed.Request) bool { return r.Verb != verb || r.Resource != resource }))
}

// workload takes its spec, pod spec and container fields as YAML that ends in a comma.
type workload struct {
	kind, name, image    string
	spec, pod, container string
}

func (w workload) String() string {
	apiVersion, selector := "apps/v1", fmt.Sprintf("selector: {matchLabels: {app: %s}},", w.name)
	if w.kind == "Job" {
		apiVersion, selector, w.pod = "batch/v1", "", w.pod+"restartPolicy: Never,"
	}
	return fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {name: %s, labels: {member: "yes"}}, spec: {%s %s
  template: {metadata: {labels: {app: %[3]s}}, spec: {%[6]s containers: [{%s name: main, image: %q}]}}}}`,
		apiVersion, w.kind, w.name, selector, w.spec, w.pod, w.container, w.image)
}

func deployment(name, image string) string {
	return workload{kind: "Deployment", name: name, image: image}.String()
}
