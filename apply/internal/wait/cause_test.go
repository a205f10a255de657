package wait

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

// These are the states of real kubelets that simulated nodes do not produce.
func TestPodStatesAreReadAsAKubeletMeansThem(t *testing.T) {
	t.Parallel()
	now := time.Date(2026, 1, 1, 0, 10, 0, 0, time.UTC)
	const running = "state: {running: {startedAt: '2026-01-01T00:09:00Z'}}"
	event := func(reason, message string) []*corev1.Event {
		return []*corev1.Event{{Reason: reason, Message: message, LastTimestamp: metav1.NewTime(now)}}
	}
	for name, c := range map[string]struct {
		pod    string
		events []*corev1.Event
		want   string
		class  class
	}{
		"back-off without its reason": {
			pod:    `status: {containerStatuses: [{name: a, image: "x:1", state: {waiting: {reason: ImagePullBackOff, message: 'Back-off pulling image "x:1"'}}}]}`,
			events: event("Failed", `Failed to pull image "x:1": failed to resolve reference "docker.io/library/x:1": pull access denied`),
			want:   `cannot pull "x:1": pull access denied`, class: badImage,
		},
		"a probe's address is the same for all pods": {
			pod:    "status: {containerStatuses: [{name: a, " + running + "}]}",
			events: event("Unhealthy", "Readiness probe failed: dial tcp 10.1.2.3:80: connection refused"),
			want:   "container a: readiness probe failed: dial tcp POD:80: connection refused",
		},
		"a startup probe has its own deadline": {
			pod:    "status: {containerStatuses: [{name: a, started: false, " + running + "}]}",
			events: event("Unhealthy", "Startup probe failed: no"),
			want:   "container a: startup probe failed: no", class: notice,
		},
		"a probe without events": {
			pod:  "spec: {containers: [{name: a, readinessProbe: {periodSeconds: 10, failureThreshold: 3}}]}\nstatus: {containerStatuses: [{name: a, " + running + "}]}",
			want: "container a: readiness probe is not passing",
		},
		"a probe that has not begun": {
			pod: "spec: {containers: [{name: a, readinessProbe: {initialDelaySeconds: 120}}]}\nstatus: {containerStatuses: [{name: a, " + running + "}]}",
		},
		"killed by its liveness probe": {
			pod:    "status: {containerStatuses: [{name: a, " + running + ", lastState: {terminated: {exitCode: 137}}}]}",
			events: event("Unhealthy", "Liveness probe failed: timeout"),
			want:   "container a crashed with exit code 137 after its liveness probe failed: timeout", class: crash,
		},
		"a mount that failed once, then a slow pull": {
			pod:    "status: {phase: Pending, conditions: [{type: PodReadyToStartContainers, status: 'True'}]}",
			events: event("FailedMount", "failed to sync configmap cache"),
		},
		"an init container at work after a crash": {
			pod: "status: {initContainerStatuses: [{name: a, " + running + ", lastState: {terminated: {exitCode: 1}}}]}",
		},
	} {
		var pod corev1.Pod
		if err := yaml.UnmarshalStrict([]byte(c.pod), &pod); err != nil {
			t.Fatal(err)
		}
		causes := podCauses(&pod, c.events, now)
		if got := describe(causes, "\n"); got != c.want || got != "" && causes[0].class != c.class {
			t.Errorf("%s: got %+v, want %q", name, causes, c.want)
		}
	}
}
