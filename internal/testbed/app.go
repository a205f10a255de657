package testbed

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// An App is a workload of three pods named web, and its Service. Both select by all its labels.
type App struct {
	Kind   string // StatefulSet, Deployment or DaemonSet
	Labels string // as in "app: web, version: one"
	Image  string // the default works
	Spec   string // more fields, each followed by a comma
}

func (a App) String() string { return a.Workload() + "\n---\n" + a.Service() }

// Workload returns the workload as YAML.
func (a App) Workload() string {
	if a.Kind != "DaemonSet" && !strings.Contains(a.Spec, "replicas") {
		a.Spec += " replicas: 3,"
	}
	return fmt.Sprintf(`apiVersion: apps/v1
kind: %s
metadata: {name: web}
spec: {%s selector: {matchLabels: {%s}},
  template: {metadata: {labels: {%[3]s}}, spec: {containers: [{name: main, image: %q}]}}}`, a.Kind, a.Spec, a.Labels, cmp.Or(a.Image, "web:1"))
}

// Service returns the Service as YAML.
func (a App) Service() string {
	return fmt.Sprintf("apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {selector: {%s}, ports: [{port: 80}]}", a.Labels)
}

// Check fails the test unless the namespace ends as this App with nothing left over, and the
// Service has kept as many ready pods as a rolling update does. Fewest is from Serving.
func (a App) Check(t testing.TB, l *Link, namespace string, fewest func() int) {
	t.Helper()
	want, err := labels.ConvertSelectorToLabelsMap(strings.ReplaceAll(a.Labels, ":", "="))
	if err != nil {
		t.Fatal(err)
	}
	workload := l.Get(t, a.Kind, namespace, "web")
	selector := Field(l.Get(t, "Service", namespace, "web"), ".spec.selector")
	if selector != Field(workload, ".spec.selector.matchLabels") || strings.Count(selector, ":") != len(want) {
		t.Errorf("the Service selects %s, and the %s %s; want %s", selector, a.Kind, Field(workload, ".spec.selector"), want)
	}
	pods := 0
	Eventually(t, "old pods to go and the rest to be owned", func() bool {
		pods = 0
		for _, kind := range []string{"Pod", "ReplicaSet", "ControllerRevision"} {
			for _, o := range l.List(t, kind, namespace, "") {
				if metav1.GetControllerOf(o) == nil || o.GetDeletionTimestamp() != nil {
					return false
				}
				if kind == "Pod" {
					pods++
				}
			}
		}
		return a.Kind == "DaemonSet" || Field(workload, ".spec.replicas") == fmt.Sprint(pods)
	})
	for _, pod := range l.List(t, "Pod", namespace, "") {
		has := labels.Set(pod.GetLabels())
		if !want.AsSelector().Matches(has) || strings.Contains(has.String(), "fairway") || Field(pod, ".spec.containers[0].image") != cmp.Or(a.Image, "web:1") {
			t.Errorf("pod %s has the labels %s and the image %s", pod.GetName(), has, Field(pod, ".spec.containers[0].image"))
		}
	}
	floor := pods - 1
	if a.Kind == "Deployment" {
		floor = pods - pods/4
	}
	if got := fewest(); got < floor {
		t.Errorf("at one time only %d of %d pods were serving", got, pods)
	}
}
