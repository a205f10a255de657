package testbed_test

import (
	"bufio"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"fairway.dev/fairway/internal/testbed"
)

const (
	podReady  = `.status.conditions[?(@.type=="Ready")].status`
	scheduled = `.status.conditions[?(@.type=="PodScheduled")].message`
	waiting   = ".status.containerStatuses[0].state.waiting"
)

func pod(spec string) string {
	return "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {" + spec + "}}"
}

func running(image string) string { return "containers: [{name: c, image: '" + image + "'}]" }

func await(t *testing.T, c *testbed.Link, kind, ns, name, field, text string) {
	t.Helper()
	testbed.Eventually(t, fmt.Sprintf("%q in %s of %s %s/%s", text, field, kind, ns, name), func() bool {
		return strings.Contains(testbed.Field(c.Get(t, kind, ns, name), field), text)
	})
}

func TestPodsReportTheirTrouble(t *testing.T) {
	t.Parallel()
	const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: b}}"
	for name, tc := range map[string]struct{ spec, field, text, event, cure string }{
		"missing image": {spec: running("missing:1"), field: waiting, text: "ImagePullBackOff", event: "Failed", cure: pod(running("app:1"))},
		"crash":         {spec: running("crash:1"), field: waiting, text: "CrashLoopBackOff", event: "BackOff", cure: pod(running("app:1"))},
		"oom":           {spec: running("oom:1"), field: ".status.containerStatuses[0].lastState", text: "OOMKilled", event: "BackOff"},
		"probe":         {spec: running("unready:1"), field: ".status.phase", text: "Running", event: "Unhealthy"},
		"init":          {spec: running("app:1") + ", initContainers: [{name: i, image: crash}]", field: ".status.initContainerStatuses[0].state", text: "CrashLoopBackOff", event: "BackOff"},
		"selector":      {spec: running("app:1") + ", nodeSelector: {disk: none}", field: scheduled, text: "3 node(s) didn't match", event: "FailedScheduling"},
		"too large":     {spec: "containers: [{name: c, image: app, resources: {requests: {cpu: 99}}}]", field: scheduled, text: "3 Insufficient cpu", event: "FailedScheduling"},
		"environment":   {spec: "containers: [{name: c, image: app, envFrom: [{configMapRef: {name: settings}}]}]", field: waiting, text: "CreateContainerConfigError", event: "Failed", cure: settings},
		"mount":         {spec: running("app:1") + ", volumes: [{name: v, configMap: {name: settings}}]", field: waiting, text: "ContainerCreating", event: "FailedMount", cure: settings},
		"claim": {
			spec: running("app:1") + ", volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]", field: scheduled, text: `"data" not found`, event: "FailedScheduling",
			cure: "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: first-consumer, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := testbed.Cluster(t, 0)
			ns := c.Namespace(t)
			c.Apply(t, ns, pod(tc.spec))
			await(t, c, "Pod", ns, "p", tc.field, tc.text)
			testbed.Eventually(t, "the event "+tc.event, func() bool {
				return slices.ContainsFunc(c.List(t, "Event", ns, ""), func(e *unstructured.Unstructured) bool { return testbed.Field(e, ".reason") == tc.event })
			})
			if testbed.Field(c.Get(t, "Pod", ns, "p"), podReady) == "True" {
				t.Error("the pod is ready")
			}
			if tc.cure != "" {
				c.Apply(t, ns, tc.cure)
				await(t, c, "Pod", ns, "p", podReady, "True")
			}
			c.Delete(t, "Pod", ns, "p")
			testbed.Eventually(t, "the pod to go", func() bool { return c.Get(t, "Pod", ns, "p") == nil })
		})
	}
}

func TestWorkloadsReachTheirEnd(t *testing.T) {
	t.Parallel()
	c := testbed.Cluster(t, 1)
	ns := c.Namespace(t)
	c.Apply(t, ns, `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template: {metadata: {labels: {app: agent}}, spec: {initContainers: [{name: i, image: init}], containers: [{name: c, image: slow-1}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 2
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: c, image: crash-for-1}]}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
---
{apiVersion: batch/v1, kind: Job, metadata: {name: good}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: task}]}}}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: bad}, spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: c, image: crash}]}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: front}, spec: {type: LoadBalancer, ports: [{port: 80}]}}
`)
	await(t, c, "DaemonSet", ns, "agent", ".status.numberReady", "3")
	await(t, c, "StatefulSet", ns, "db", ".status.readyReplicas", "2")
	await(t, c, "Job", ns, "good", ".status.conditions[*].type", "Complete")
	await(t, c, "Job", ns, "bad", ".status.conditions[*].type", "Failed")
	await(t, c, "Service", ns, "front", ".status.loadBalancer.ingress[0].ip", "127.96.")

	c.Patch(t, "PersistentVolumeClaim", ns, "data-db-0", "spec: {resources: {requests: {storage: 2Gi}}}")
	await(t, c, "PersistentVolumeClaim", ns, "data-db-0", ".status.capacity.storage", "2Gi")
}

func TestLogsComeThroughTheAPIServer(t *testing.T) {
	t.Parallel()
	c := testbed.Cluster(t, 2)
	ns := c.Namespace(t)
	c.Apply(t, ns, pod("containers: [{name: good, image: 'app:1'}, {name: bad, image: 'crash:1'}]"))
	await(t, c, "Pod", ns, "p", ".status.containerStatuses[1].state", "CrashLoopBackOff")
	pods := typedcorev1.NewForConfigOrDie(c.Config).Pods(ns)

	last, err := pods.GetLogs("p", &corev1.PodLogOptions{Container: "bad", Previous: true, TailLines: new(int64(1))}).DoRaw(t.Context())
	if err != nil || string(last) != "fatal: simulated crash\n" {
		t.Errorf("the crashed container's last line is %q, %v", last, err)
	}

	stream, err := pods.GetLogs("p", &corev1.PodLogOptions{Container: "good", Follow: true, Timestamps: true}).Stream(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close()
	var text string
	for lines := bufio.NewScanner(stream); lines.Scan(); {
		_, text, _ = strings.Cut(lines.Text(), "Z ")
		if text == "heartbeat 2" {
			c.Delete(t, "Pod", ns, "p")
		}
	}
	if text != "done" {
		t.Errorf("the followed log ends with %q", text)
	}
}
