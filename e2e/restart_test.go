package e2e

import (
	"fmt"
	"os"
	"testing"

	"fairway.dev/fairway/internal/testbed"
)

func threeWorkloads(image string) (yaml string) {
	for _, w := range [][3]string{{"Deployment", "front", "replicas: 2,"}, {"StatefulSet", "db", ""}, {"DaemonSet", "agent", ""}} {
		yaml += fmt.Sprintf(`---
{apiVersion: apps/v1, kind: %s, metadata: {name: %s}, spec: {%s selector: {matchLabels: {app: %[2]s}},
 template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: main, image: %[4]q}]}}}}
`, w[0], w[1], w[2], image)
	}
	return yaml
}

func (s webSet) isSteadyAt(objects string) {
	s.t.Helper()
	s.writesNothing(func() {
		s.apply(objects).Exits(s.t, 0).Says(s.t, "evision 1")
		s.run("status").Exits(s.t, 0)
	})
}

func TestRestartRollsThePodsAndKeepsTheWorkloads(t *testing.T) {
	s := newWebSet(t)
	objects := threeWorkloads("web:1")
	s.apply(objects).Exits(t, 0)
	workloads := map[string]map[string]string{}
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		workloads[kind] = s.uids(kind)
	}
	for range 2 {
		pods := s.uids("Pod")
		s.run("restart").Exits(t, 0)
		s.renewed("Pod", pods)
	}
	for kind, uids := range workloads {
		s.kept(kind, uids)
	}
	s.isSteadyAt(objects)
	s.run("history").Exits(t, 0).Says(t, "restart")
}

// Starting again is the second write to each workload.
var startingAgain = testbed.Match{Write: true, Resource: "deployments", Body: `"replicas":2`}

func TestAHardRestartStopsEverythingFirstAndHoldsTheLock(t *testing.T) {
	s := newWebSet(t)
	objects := threeWorkloads("linger-1")
	s.apply(objects).Exits(t, 0)
	pods := s.uids("Pod")

	held := s.Inject(t, testbed.Fault{Match: startingAgain, Action: testbed.Hold})
	restart := s.command("restart", "--hard").Start(t)
	held.Wait(t)
	for _, pod := range s.List(t, "Pod", s.ns, "") {
		if pods[pod.GetName()] == string(pod.GetUID()) {
			t.Errorf("%s had not stopped", pod.GetName())
		}
	}
	s.run("restart").Exits(t, 3).Says(t, "locked")
	held.Clear(t)

	restart.Wait(t).Exits(t, 0)
	s.renewed("Pod", pods)
	s.isSteadyAt(objects)
}

func TestAHardRestartThatIsKilledIsFinishedByTheNextRun(t *testing.T) {
	s := newWebSet(t)
	objects := threeWorkloads("web:1")
	s.apply(objects).Exits(t, 0)
	// The manifest states no count for it, so only the record can know this one.
	s.Patch(t, "StatefulSet", s.ns, "db", "spec: {replicas: 2}")
	testbed.Eventually(t, "the second replica", func() bool { return s.uids("Pod")["db-1"] != "" })
	pods := s.uids("Pod")

	s.killAt(s.command("restart", "--hard"), testbed.Fault{Match: testbed.Match{Write: true, Body: `"replicas":2`}, Action: testbed.Hold, Times: testbed.Always})
	s.onceUnlocked(s.with("apply", objects)).Exits(t, 0)
	s.renewed("Pod", pods)
	s.isSteadyAt(objects)
}

func TestAHardRestartThatIsInterruptedStartsThePodsAgain(t *testing.T) {
	s := newWebSet(t)
	s.apply(threeWorkloads("linger-5")).Exits(t, 0)
	pods := len(s.uids("Pod"))
	restart := s.command("restart", "--hard").Start(t)
	testbed.Eventually(t, "the pods to be stopping", func() bool { return len(s.uids("Pod")) == 0 })
	restart.Signal(os.Interrupt)
	restart.Wait(t).Exits(t, 5)
	testbed.Eventually(t, "the pods to be back", func() bool { return len(s.uids("Pod")) == pods })
}

func TestAHardRestartDeletesNoClaimAndLeavesEveryFieldToTheManifest(t *testing.T) {
	s := newWebSet(t)
	db := testbed.App{Kind: "StatefulSet", Labels: "app: web",
		Spec: "replicas: 1, persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}, " + claimTemplate("data", "standard", "1Gi")}.Workload()
	const agent = `
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent}, spec: {selector: {matchLabels: {app: agent}},
 template: {metadata: {labels: {app: agent}}, spec: {%s containers: [{name: main, image: agent}]}}}}`
	s.apply(db+fmt.Sprintf(agent, "nodeSelector: {disk: none},")).Exits(t, 0)
	claims := s.uids("PersistentVolumeClaim")
	s.run("restart", "--hard").Exits(t, 0)
	s.kept("PersistentVolumeClaim", claims)
	s.run("status").Exits(t, 0)

	s.apply(db+fmt.Sprintf(agent, ""), "--wait=false").Exits(t, 0)
	if left := testbed.Field(s.Get(t, "DaemonSet", s.ns, "agent"), ".spec.template.spec.nodeSelector"); left != "" {
		t.Errorf("the node selector is still %s", left)
	}
}

func TestARestartWhosePodsDoNotComeBackSaysWhy(t *testing.T) {
	s := newWebSet(t)
	s.Apply(t, s.ns, "{apiVersion: v1, kind: Secret, metadata: {name: outside}}")
	s.apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
 template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: web, envFrom: [{secretRef: {name: outside}}]}]}}}}`).Exits(t, 0)
	s.Delete(t, "Secret", s.ns, "outside")
	s.run("restart", "--failure-grace=1s").Exits(t, 5).Says(t, `secret "outside" not found`)
}
