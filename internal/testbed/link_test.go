package testbed_test

import (
	"context"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"fairway.dev/fairway/internal/testbed"
)

func configMaps(c *testbed.Link, ns string) typedcorev1.ConfigMapInterface {
	config := rest.CopyConfig(c.Config)
	config.ContentType = "application/json"
	return typedcorev1.NewForConfigOrDie(config).ConfigMaps(ns)
}

func create(ctx context.Context, client typedcorev1.ConfigMapInterface, name string, dryRun ...string) error {
	_, err := client.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{DryRun: dryRun})
	return err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLinkTellsWritesFromDryRuns(t *testing.T) {
	t.Parallel()
	c := testbed.Cluster(t, 0)
	client := configMaps(c, c.Namespace(t))
	must(t, create(t.Context(), client, "real"))
	must(t, create(t.Context(), client, "tried", metav1.DryRunAll))
	must(t, client.Delete(t.Context(), "real", metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}))

	if got := c.Writes(t); len(got) != 1 || got[0].Name != "real" || got[0].Status != 201 || len(c.Requests(t)) != 3 {
		t.Errorf("writes %v among %v", got, c.Requests(t))
	}
	if c.Forget(t); len(c.Requests(t)) != 0 {
		t.Errorf("still remembers %v", c.Requests(t))
	}
}

func TestFaultStrikesOnlyTheNthRequest(t *testing.T) {
	t.Parallel()
	for action, stored := range map[testbed.Action]bool{
		testbed.Reject: false, testbed.Reset: false, testbed.Hold: false, testbed.LoseReply: true, testbed.HoldReply: true,
	} {
		t.Run(string(action), func(t *testing.T) {
			t.Parallel()
			c := testbed.Cluster(t, 0)
			ns := c.Namespace(t)
			client := configMaps(c, ns)
			fault := c.Inject(t, testbed.Fault{Match: testbed.Match{Write: true}, Nth: 2, Action: action})
			must(t, create(t.Context(), client, "first"))

			ctx, giveUp := context.WithCancel(t.Context())
			defer giveUp()
			second := make(chan error)
			go func() { second <- create(ctx, client, "second") }()
			if struck := fault.Wait(t); struck.Name != "second" {
				t.Errorf("struck %v", struck)
			}
			if action == testbed.Hold || action == testbed.HoldReply {
				giveUp()
			}
			if err := <-second; err == nil {
				t.Error("the struck request succeeded")
			}

			must(t, create(t.Context(), configMaps(c, ns), "third"))
			if got := c.Get(t, "ConfigMap", ns, "second") != nil; got != stored {
				t.Errorf("the struck write was stored: %v", got)
			}
		})
	}
}

func TestCutLinkLeavesOthersAloneAndComesBack(t *testing.T) {
	t.Parallel()
	c := testbed.Cluster(t, 1)
	ns := c.Namespace(t)
	client := configMaps(c, ns)
	must(t, create(t.Context(), client, "before"))

	c.Cut(t)
	if create(t.Context(), client, "during") == nil {
		t.Error("a write went through the cut link")
	}
	must(t, create(t.Context(), configMaps(c.Another(t), ns), "beside"))

	c.Restore(t)
	const latency = 300 * time.Millisecond
	c.SetLatency(t, latency)
	start := time.Now()
	must(t, create(t.Context(), client, "after"))
	if took := time.Since(start); took < latency {
		t.Errorf("the write took only %s", took)
	}
}

func TestWatchStreamsUntilDropped(t *testing.T) {
	t.Parallel()
	c := testbed.Cluster(t, 2)
	client := configMaps(c, c.Namespace(t))
	watch, err := client.Watch(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=seen"})
	must(t, err)
	must(t, create(t.Context(), client, "seen"))
	if e := <-watch.ResultChan(); e.Type != "ADDED" {
		t.Fatalf("got %v", e)
	}
	c.DropWatches(t)
	testbed.Eventually(t, "the watch to end", func() bool {
		select {
		case _, open := <-watch.ResultChan():
			return !open
		default:
			return false
		}
	})
}

func TestNamespaceAdminHasRightsNowhereElse(t *testing.T) {
	t.Parallel()
	c := testbed.Cluster(t, 1)
	ns := c.Namespace(t)
	user := c.NamespaceAdmin(t, ns)
	must(t, create(t.Context(), configMaps(user, ns), "mine"))
	if err := create(t.Context(), configMaps(user, "default"), "theirs"); !apierrors.IsForbidden(err) {
		t.Errorf("want forbidden, got %v", err)
	}
}

func TestPrivateClusterWaitsForItsControllers(t *testing.T) {
	t.Parallel()
	c := testbed.PrivateCluster(t)
	c.StopControllers(t)
	c.Apply(t, "default", "{apiVersion: batch/v1, kind: Job, metadata: {name: j}, spec: {template: {spec: {restartPolicy: Never, "+running("task")+"}}}}")
	// A pod needs no controller. Once it has run, the Job has had its chance.
	c.Apply(t, "default", pod(running("app")))
	await(t, c, "Pod", "default", "p", podReady, "True")
	if pods := c.List(t, "Pod", "default", "job-name"); len(pods) > 0 {
		t.Fatal("the Job has a pod")
	}
	c.StartControllers(t)
	await(t, c, "Job", "default", "j", ".status.succeeded", "1")
}
