package health_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fairway.dev/fairway/health"
	"fairway.dev/fairway/manifest"
)

var apiVersions = map[string]string{
	"Deployment": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1", "ReplicaSet": "apps/v1", "Job": "batch/v1",
	"CustomResourceDefinition": "apiextensions.k8s.io/v1", "APIService": "apiregistration.k8s.io/v1",
	"HorizontalPodAutoscaler": "autoscaling/v2", "Widget": "example.com/v1",
}

// object is at generation 2.
func object(t *testing.T, kind, fields string) *unstructured.Unstructured {
	t.Helper()
	apiVersion := apiVersions[kind]
	if apiVersion == "" {
		apiVersion = "v1"
	}
	objects, err := manifest.Parse("test", fmt.Appendf(nil, "---\n{apiVersion: %s, kind: %s, metadata: {name: x, generation: 2}, %s}", apiVersion, kind, fields))
	if err != nil {
		t.Fatal(err)
	}
	return objects[0].Unstructured
}

func expect(t *testing.T, got health.Status, state health.State, words string) {
	t.Helper()
	if got.State != state || !strings.Contains(got.Message, words) {
		t.Errorf("got %q, want %s with %q", got, state, words)
	}
}

func TestEachKindIsJudgedByItsOwnRule(t *testing.T) {
	t.Parallel()
	counts := func(total, updated, available int) string {
		return fmt.Sprintf("observedGeneration: 2, replicas: %d, updatedReplicas: %d, availableReplicas: %d", total, updated, available)
	}
	const (
		onDelete  = "spec: {replicas: 3, updateStrategy: {type: OnDelete}}, "
		partition = "spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}, "
		timedOut  = ", conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]"
		grown     = "spec: {resources: {requests: {storage: 2Gi}}}, status: {phase: Bound, capacity: {storage: 1Gi}"
	)
	for _, c := range []struct {
		name, kind, fields string
		state              health.State
		words              string
	}{
		{"rolled out", "Deployment", "spec: {replicas: 3}, status: {" + counts(3, 3, 3) + "}", health.Ready, "3 of 3"},
		{"stale", "Deployment", "spec: {replicas: 1}, status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1}", health.Progressing, "not seen"},
		{"old pods serve", "Deployment", "spec: {replicas: 3}, status: {" + counts(4, 1, 3) + "}", health.Progressing, "1 of 3 pods updated"},
		{"last old pod", "Deployment", "spec: {replicas: 3}, status: {" + counts(4, 3, 3) + "}", health.Progressing, "1 old"},
		{"scaling down", "Deployment", "spec: {replicas: 0}, status: {" + counts(2, 2, 2) + "}", health.Progressing, "scaling down"},
		{"paused", "Deployment", "spec: {replicas: 3, paused: true}, status: {" + counts(3, 0, 3) + "}", health.Held, "3 of 3 pods are still old"},
		{"paused when done", "Deployment", "spec: {replicas: 3, paused: true}, status: {" + counts(3, 3, 3) + "}", health.Ready, ""},
		{"created paused", "Deployment", "spec: {paused: true}, status: {" + counts(0, 0, 0) + "}", health.Held, "paused"},
		{"timed out", "Deployment", "spec: {replicas: 3}, status: {" + counts(4, 1, 3) + timedOut + "}", health.Failed, "deadline"},
		{"timed out earlier", "Deployment", "spec: {replicas: 3}, status: {" + counts(3, 3, 3) + timedOut + "}", health.Ready, ""},
		{"ready but old", "StatefulSet", "spec: {replicas: 3}, status: {" + counts(3, 2, 3) + "}", health.Progressing, "2 of 3"},
		{"on delete", "StatefulSet", onDelete + "status: {" + counts(3, 1, 3) + "}", health.Held, "2 of 3 pods are still old"},
		{"on delete, first install", "StatefulSet", onDelete + "status: {" + counts(1, 1, 0) + "}", health.Progressing, ""},
		{"on delete, old pod broken", "StatefulSet", onDelete + "status: {" + counts(1, 0, 0) + "}", health.Held, ""},
		{"on delete, new pod starting", "StatefulSet", onDelete + "status: {" + counts(3, 1, 2) + "}", health.Progressing, ""},
		{"partition to do", "StatefulSet", partition + "status: {" + counts(3, 0, 3) + "}", health.Progressing, ""},
		{"canary starting", "StatefulSet", partition + "status: {" + counts(3, 1, 2) + "}", health.Progressing, ""},
		{"partition done", "StatefulSet", partition + "status: {" + counts(3, 1, 3) + "}", health.Held, "2 of 3 pods are still old"},
		{"no status", "DaemonSet", "spec: {}", health.Progressing, "not seen"},
		{"no nodes", "DaemonSet", "status: {observedGeneration: 2}", health.Ready, ""},
		{"on delete", "DaemonSet", "spec: {updateStrategy: {type: OnDelete}}, status: {observedGeneration: 2, desiredNumberScheduled: 2, currentNumberScheduled: 2, numberAvailable: 2}", health.Held, "2 of 2"},
		{"ready", "ReplicaSet", "status: {observedGeneration: 2, replicas: 1, availableReplicas: 1}", health.Ready, ""},
		{"running", "Job", "status: {startTime: '2026-01-01T00:00:00Z', active: 1}", health.Progressing, "1 running"},
		{"complete", "Job", "status: {conditions: [{type: Complete, status: 'True'}]}", health.Ready, ""},
		{"failing", "Job", "status: {conditions: [{type: FailureTarget, status: 'True', message: too many}]}", health.Failed, "too many"},
		{"suspended", "Job", "spec: {suspend: true}", health.Held, "suspended"},
		{"ran to completion", "Pod", "status: {phase: Succeeded}", health.Ready, "completed"},
		{"failed", "Pod", "status: {phase: Failed, reason: Evicted}", health.Failed, "Evicted"},
		{"stale", "Pod", "status: {phase: Running, observedGeneration: 1, conditions: [{type: Ready, status: 'True'}]}", health.Progressing, ""},
		{"no address", "Service", "spec: {type: LoadBalancer, clusterIP: 10.0.0.1}", health.Progressing, "address"},
		{"address", "Service", "spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{hostname: lb}]}}", health.Ready, ""},
		{"pending", "PersistentVolumeClaim", "status: {phase: Pending}", health.Progressing, "not bound"},
		{"growing", "PersistentVolumeClaim", grown + "}", health.Progressing, "from 1Gi to 2Gi"},
		{"cannot grow", "PersistentVolumeClaim", grown + ", allocatedResourceStatuses: {storage: ControllerResizeInfeasible}}", health.Failed, "cannot grow"},
		{"new", "CustomResourceDefinition", "status: {conditions: null}", health.Progressing, ""},
		{"name taken", "CustomResourceDefinition", "status: {conditions: [{type: NamesAccepted, status: 'False', message: in use}]}", health.Failed, "in use"},
		{"no backend", "APIService", "status: {conditions: [{type: Available, status: 'False', reason: MissingEndpoints}]}", health.Progressing, "MissingEndpoints"},
		{"no metrics", "HorizontalPodAutoscaler", "status: {observedGeneration: 1}", health.Ready, ""},
		{"silent", "Widget", "spec: {}", health.Ready, ""},
		{"not ready", "Widget", "status: {conditions: [{type: Ready, status: 'False', message: no quorum}]}", health.Progressing, "no quorum"},
		{"not available", "Widget", "status: {conditions: [{type: Available, status: Degraded}]}", health.Progressing, ""},
		{"stale condition", "Widget", "status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}", health.Progressing, "not seen"},
		{"stalled", "Widget", "status: {conditions: [{type: Stalled, status: 'True', message: bad spec}]}", health.Failed, "bad spec"},
		{"generation as text", "Widget", "status: {observedGeneration: '1'}", health.Progressing, "not seen"},
		{"odd shape", "Widget", "status: {conditions: {a: b}, observedGeneration: abc}", health.Ready, ""},
	} {
		t.Run(c.kind+"/"+c.name, func(t *testing.T) {
			expect(t, health.Of(object(t, c.kind, c.fields)), c.state, c.words)
		})
	}
}

func TestAWorkloadCreatedWithNoReplicasIsReadyAsWritten(t *testing.T) {
	t.Parallel()
	obj := object(t, "Deployment", "spec: {replicas: 0}")
	expect(t, health.Of(obj), health.Progressing, "")
	obj.SetGeneration(1)
	expect(t, health.Of(obj), health.Ready, "")
}

func TestADeletedObjectNamesItsFinalizersButAJobKeepsItsResult(t *testing.T) {
	t.Parallel()
	deleted := func(obj *unstructured.Unstructured) *unstructured.Unstructured {
		obj.Object["metadata"].(map[string]any)["deletionTimestamp"] = "2026-01-01T00:00:00Z"
		obj.SetFinalizers([]string{"example.com/cleanup"})
		return obj
	}
	expect(t, health.Of(deleted(object(t, "Widget", ""))), health.Terminating, "example.com/cleanup")
	expect(t, health.Of(deleted(object(t, "Job", "status: {conditions: [{type: Failed, status: 'True'}]}"))), health.Failed, "")
	expect(t, health.Of(nil), health.Missing, "")
}

func TestAHookPodIsReadyOnlyOnceItHasEnded(t *testing.T) {
	t.Parallel()
	pod := object(t, "Pod", "spec: {restartPolicy: Never}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}")
	expect(t, health.Of(pod), health.Ready, "")
	pod.SetAnnotations(map[string]string{"helm.sh/hook": "pre-install"})
	expect(t, health.Of(pod), health.Progressing, "not complete")
}

func TestReadyWhenReplacesTheKindsIdeaOfReady(t *testing.T) {
	t.Parallel()
	const ten = "[0,1,2,3,4,5,6,7,8,9]"
	for _, c := range []struct {
		expr, kind, fields string
		state              health.State
		words              string
	}{
		{`status.phase == "Up"`, "Widget", "status: {phase: Up}", health.Ready, ""},
		{`self.status.phase == "Up"`, "Widget", "status: {phase: Down}", health.Progressing, `waiting for self.status.phase == "Up"`},
		{`status.phase == "Up"`, "Widget", "", health.Progressing, "no such key"},
		{`status.phase == "Up"`, "Widget", "status: {phase: Up, observedGeneration: 1}", health.Progressing, "not seen"},
		{`status.active > 0`, "Job", "status: {active: 1}", health.Ready, ""},
		{`status.active > 0`, "Job", "status: {conditions: [{type: Failed, status: 'True'}]}", health.Failed, ""},
		{`status.phase`, "Widget", "status: {phase: Up}", health.Failed, "true or false"},
		{strings.Repeat(ten+".all(x, ", 8) + "true" + strings.Repeat(")", 8), "Widget", "", health.Failed, "too much work"},
	} {
		obj := object(t, c.kind, c.fields)
		obj.SetAnnotations(map[string]string{health.ReadyWhenAnnotation: c.expr})
		expect(t, health.Of(obj), c.state, c.words)
	}
}

func TestReadyWhenQuotesNoSecretValue(t *testing.T) {
	t.Parallel()
	secret := object(t, "Secret", "data: {key: aHVudGVyMg==}")
	secret.SetAnnotations(map[string]string{health.ReadyWhenAnnotation: `{"a": true}[data.key]`})
	if got := health.Of(secret); got.State != health.Progressing || strings.Contains(got.Message, "aHVudGVyMg") {
		t.Errorf("got %q", got)
	}
}

func TestABadReadyWhenSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	for expr, words := range map[string]string{
		`status.phase = "Up"`:             "column 14",
		`stauts.ready`:                    "the variables are self",
		`1 + 1`:                           "true or false",
		``:                                "not a CEL condition",
		strings.Repeat("true && ", 1<<20): "limit",
	} {
		if err := health.ValidateReadyWhen(expr); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%.30q: got %v, want %q", expr, err, words)
		}
	}
}
