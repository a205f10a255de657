package testbed

import (
	"cmp"
	"slices"
	"strconv"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/watch"
)

// Serving follows a Service and the pods of its namespace. The function that it returns gives the
// fewest ready pods that the Service selected at any moment in between. It misses none: both
// watches are replayed in the order in which the cluster stored their changes.
func (l *Link) Serving(t testing.TB, namespace, service string) (fewest func() int) {
	t.Helper()
	last := Name(t)
	pods, stopPods := l.changes(t, "Pod", namespace, last)
	services, stopServices := l.changes(t, "Service", namespace, last)
	return func() int {
		t.Helper()
		// Each watch has caught up once it has seen a last change.
		mark := "metadata: {annotations: {" + lastChange + ": " + last + "}}"
		l.Patch(t, "Pod", namespace, l.List(t, "Pod", namespace, "")[0].GetName(), mark)
		l.Patch(t, "Service", namespace, service, mark)
		history := slices.Concat(stopPods(), stopServices())
		slices.SortFunc(history, func(a, b watch.Event) int { return cmp.Compare(versionOf(a), versionOf(b)) })

		state := map[string]*unstructured.Unstructured{}
		for _, o := range slices.Concat(pods, services) {
			state[o.GetKind()+"/"+o.GetName()] = &o
		}
		fewest := served(state, service)
		for _, event := range history {
			o := event.Object.(*unstructured.Unstructured)
			if state[o.GetKind()+"/"+o.GetName()] = o; event.Type == watch.Deleted {
				delete(state, o.GetKind()+"/"+o.GetName())
			}
			fewest = min(fewest, served(state, service))
		}
		return fewest
	}
}

const lastChange = "testbed.fairway.dev/last-change"

// changes gives the objects as they are, and a function that gives what has happened to them since.
func (l *Link) changes(t testing.TB, kind, namespace, last string) ([]unstructured.Unstructured, func() []watch.Event) {
	t.Helper()
	client := l.Resource(t, kind, namespace)
	list, err := client.List(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	watcher, err := client.Watch(t.Context(), metav1.ListOptions{ResourceVersion: list.GetResourceVersion()})
	if err != nil {
		t.Fatal(err)
	}
	complete := make(chan []watch.Event, 1)
	go func() {
		defer watcher.Stop()
		var history []watch.Event
		for event := range watcher.ResultChan() {
			history = append(history, event)
			if o, ok := event.Object.(*unstructured.Unstructured); ok && o.GetAnnotations()[lastChange] == last {
				complete <- history
				return
			}
		}
	}()
	return list.Items, func() []watch.Event {
		t.Helper()
		select {
		case history := <-complete:
			return history
		case <-time.After(Patience):
			t.Fatalf("the watch of %s broke off", kind)
			return nil
		}
	}
}

func versionOf(event watch.Event) uint64 {
	version, _ := strconv.ParseUint(event.Object.(*unstructured.Unstructured).GetResourceVersion(), 10, 64)
	return version
}

func served(state map[string]*unstructured.Unstructured, service string) (ready int) {
	if state["Service/"+service] == nil {
		return 0
	}
	selector, _, _ := unstructured.NestedStringMap(state["Service/"+service].Object, "spec", "selector")
	for _, o := range state {
		if o.GetKind() == "Pod" && o.GetDeletionTimestamp() == nil && len(selector) > 0 &&
			labels.SelectorFromSet(selector).Matches(labels.Set(o.GetLabels())) &&
			Field(o, `.status.conditions[?(@.type=="Ready")].status`) == "True" {
			ready++
		}
	}
	return ready
}
