package health_test

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"fairway.dev/fairway/health"
	"fairway.dev/fairway/internal/testbed"
)

var (
	configMaps = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	secrets    = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
)

func labelled(kind, name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {name: %s, labels: {watched: 'yes'}}}", kind, name)
}

// watch returns a function that reads on to the next event of a type, about the named object if any.
func watch(t *testing.T, c *testbed.Link, queries ...health.Query) func(health.EventType, string) health.Event {
	for i := range queries {
		queries[i].LabelSelector, queries[i].MaxRetryDelay = "watched", 200*time.Millisecond
	}
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	next, stop := iter.Pull(health.Watch(ctx, dynamic.NewForConfigOrDie(c.Config), queries...))
	t.Cleanup(func() { cancel(); stop() })
	return func(want health.EventType, name string) health.Event {
		t.Helper()
		for {
			event, ok := next()
			if !ok {
				t.Fatalf("no %s event for %q", want, name)
			}
			if event.Type == want && (event.Object == nil || event.Object.GetName() == name) {
				return event
			}
		}
	}
}

func TestWatchLosesNothingToADroppedConnection(t *testing.T) {
	t.Parallel()
	c := testbed.Cluster(t, 0)
	ns := c.Namespace(t)
	c.Apply(t, ns, labelled("ConfigMap", "first"))
	until := watch(t, c, health.Query{Resource: configMaps, Namespace: ns}, health.Query{Resource: secrets, Namespace: ns})
	until(health.Changed, "first")
	c.Apply(t, ns, labelled("Secret", "second"))
	if event := until(health.Changed, "second"); event.Query.Resource != secrets {
		t.Errorf("the Secret came with the query %v", event.Query)
	}

	c.Cut(t)
	c.Delete(t, "ConfigMap", ns, "first")
	c.Restore(t)
	until(health.Deleted, "first")
}

func TestWatchResumesWithoutListing(t *testing.T) {
	t.Parallel()
	c := testbed.Cluster(t, 0)
	ns := c.Namespace(t)
	known := c.Apply(t, ns, labelled("ConfigMap", "brief"))
	c.Delete(t, "ConfigMap", ns, "brief")

	watch(t, c, health.Query{Resource: configMaps, Namespace: ns, ResourceVersion: known.GetResourceVersion()})(health.Deleted, "brief")
	if requests := c.Requests(t); len(requests) != 1 || requests[0].Verb != "watch" {
		t.Errorf("requests: %v", requests)
	}
}

func TestWatchListsAgainWhenItsVersionHasExpired(t *testing.T) {
	t.Parallel()
	c := testbed.Cluster(t, 0)
	ns := c.Namespace(t)
	stays := c.Apply(t, ns, labelled("ConfigMap", "stays"))
	c.Inject(t, testbed.Fault{Match: testbed.Match{Verb: "watch"}, Action: testbed.Reject, Status: http.StatusGone})

	until := watch(t, c, health.Query{Resource: configMaps, Namespace: ns, ResourceVersion: stays.GetResourceVersion()})
	if listed := until(health.Listed, ""); len(listed.Present) != 1 || !listed.Present[stays.GetUID()] || listed.ResourceVersion == "" {
		t.Errorf("got %+v", listed)
	}
	c.Apply(t, ns, labelled("ConfigMap", "later"))
	until(health.Changed, "later")
}

func TestWatchListsRepeatedlyWhenItMayNotWatch(t *testing.T) {
	t.Parallel()
	c := testbed.Cluster(t, 0)
	ns := c.Namespace(t)
	c.Inject(t, testbed.Fault{Match: testbed.Match{Verb: "watch"}, Action: testbed.Reject, Status: http.StatusForbidden, Times: testbed.Always})
	until := watch(t, c, health.Query{Resource: configMaps, Namespace: ns})
	until(health.Interrupted, "")
	c.Apply(t, ns, labelled("ConfigMap", "later"))
	until(health.Changed, "later")
}

func TestWatchFollowsAKindThatComesAndGoes(t *testing.T) {
	t.Parallel()
	c := testbed.Cluster(t, 0)
	ns, group := c.Namespace(t), testbed.Name(t)+".example.com"
	t.Cleanup(func() { c.Delete(t, "CustomResourceDefinition", "", "widgets."+group) })
	until := watch(t, c, health.Query{Resource: schema.GroupVersionResource{Group: group, Version: "v1", Resource: "widgets"}, Namespace: ns})
	until(health.Unserved, "")

	c.Apply(t, ns, fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
{apiVersion: %[1]s/v1, kind: Widget, metadata: {name: one, labels: {watched: 'yes'}}}
`, group))
	until(health.Changed, "one")
	c.Delete(t, "CustomResourceDefinition", "", "widgets."+group)
	until(health.Unserved, "")
}
