package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"fairway.dev/fairway/internal/testbed"
)

const versioned = "app: web, version: one"

func claimTemplate(name, class, size string) string {
	return fmt.Sprintf("volumeClaimTemplates: [{metadata: {name: %s}, spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}}}],", name, class, size)
}

// Each handover first fails and is undone, and then succeeds, under one watch of the Service.
func TestASelectorChangesWithoutDowntime(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"StatefulSet", "Deployment", "DaemonSet"} {
		for change, labels := range map[string]string{
			"dropped": "app: web", "renamed": "app: web, release: one", "added": versioned + ", tier: front", "value": "app: web, version: two",
		} {
			t.Run(kind+"/"+change, func(t *testing.T) {
				s := newWebSet(t)
				v1, v2 := testbed.App{Kind: kind, Labels: versioned}, testbed.App{Kind: kind, Labels: labels, Image: "web:2"}
				s.apply(v1).Exits(t, 0)
				serving := s.Serving(t, s.ns, "web")

				before := s.uids("Pod")
				s.apply(testbed.App{Kind: kind, Labels: labels, Image: "web:missing"}).Exits(t, 4).Says(t, `cannot pull "web:missing"`)
				v1.Check(t, s.Link, s.ns, serving)
				if kind == "Deployment" {
					s.kept("Pod", before)
				}
				s.writesNothing(func() { s.apply(v1).Exits(t, 0) })

				serving = s.Serving(t, s.ns, "web")
				s.apply(v2).Exits(t, 0)
				v2.Check(t, s.Link, s.ns, serving)
				s.writesNothing(func() { s.apply(v2).Exits(t, 0) })
			})
		}
	}
}

func TestAVersionInTheSelectorNoLongerBlocksUpgrades(t *testing.T) {
	s := newWebSet(t)
	release := func(labels, image string) testbed.App {
		return testbed.App{Kind: "StatefulSet", Labels: labels, Image: image,
			Spec: "persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}, " + claimTemplate("data", "standard", "1Gi")}
	}
	s.apply(release(versioned, "web:1")).Exits(t, 0)
	claims, serving := s.uids("PersistentVolumeClaim"), s.Serving(t, s.ns, "web")

	broken := release("app: web, version: two", "web:crash")
	s.writesNothing(func() {
		s.with("diff", broken).Run(t).Exits(t, 1).Says(t, "spec.selector", "around its running pods", "Service web stays on them")
		s.apply(broken, "--dry-run").Exits(t, 0).Says(t, "around its running pods")
		s.apply(broken, "--replace=never").Exits(t, 3).Says(t, "spec.selector", "--replace safe")
		s.apply(broken, "--no-restarts").Exits(t, 3).Says(t, "spec.template")
	})
	s.apply(broken).Exits(t, 4).Says(t, "exit code 1", "revision 1")
	s.run("history").Exits(t, 0).Says(t, "exit code 1")
	s.run("logs").Exits(t, 0).Says(t, "fatal: simulated crash", "starting web:1")

	fixed := release("app: web", "web:2")
	s.apply(fixed).Exits(t, 0).Says(t, "evision 2")
	fixed.Check(t, s.Link, s.ns, serving)

	serving = s.Serving(t, s.ns, "web")
	s.run("rollback").Exits(t, 0)
	release(versioned, "web:1").Check(t, s.Link, s.ns, serving)
	s.kept("PersistentVolumeClaim", claims)
}

// The handover package kills every step of every change. Here the record and the lock are real too.
func TestAKilledHandoverIsFinishedAtEachStep(t *testing.T) {
	t.Parallel()
	n := 0
	for _, kind := range []string{"StatefulSet", "Deployment"} {
		resource := strings.ToLower(kind) + "s"
		for _, kill := range []struct {
			step  string
			match testbed.Match
		}{
			{"orphan", testbed.Match{Verb: "delete", Resource: resource}},
			{"hold-services", testbed.Match{Verb: "patch", Resource: "services", Body: "bridge"}},
			{"relabel", testbed.Match{Verb: "patch", Resource: "pods", Body: `"two"`}},
			{"switch-services", testbed.Match{Verb: "patch", Resource: "services", Body: `"two"`}},
			{"create", testbed.Match{Verb: "patch", Resource: resource, Body: `"two"`}},
			{"tidy", testbed.Match{Verb: "patch", Resource: "pods", Body: "null}}}"}},
		} {
			for _, next := range []string{"again", "back", "broken"} {
				if n++; n%10 != 1 && os.Getenv("FAIRWAY_FAULTS") != "all" {
					continue
				}
				t.Run(kind+"/"+kill.step+"/"+next, func(t *testing.T) {
					s := newWebSet(t)
					v1, v2 := testbed.App{Kind: kind, Labels: versioned}, testbed.App{Kind: kind, Labels: "app: web, version: two", Image: "web:2"}
					s.apply(v1).Exits(t, 0)
					serving := s.Serving(t, s.ns, "web")
					input, end, code := v2, v2, 0
					switch next {
					case "back":
						input, end = v1, v1
					case "broken":
						v2.Image = "web:missing"
						input, end, code = v2, v1, 4
					}
					kill.match.Write = true
					s.killAt(s.with("apply", v2), testbed.Fault{Match: kill.match, Action: testbed.HoldReply})
					s.onceUnlocked(s.with("apply", input, "--failure-grace=2s", "--timeout=90s")).Exits(t, code)
					end.Check(t, s.Link, s.ns, serving)
					s.writesNothing(func() { s.apply(end).Exits(t, 0) })
				})
			}
		}
	}
}

func TestAHandoverThatIsRefusedHalfwayGoesBack(t *testing.T) {
	s := newWebSet(t)
	v1 := testbed.App{Kind: "Deployment", Labels: versioned}
	s.apply(v1).Exits(t, 0)
	s.run("restart").Exits(t, 0)
	pods, serving := s.uids("Pod"), s.Serving(t, s.ns, "web")
	s.Inject(t, testbed.Fault{Match: testbed.Match{Write: true, Resource: "deployments", Body: "web:2"}, Action: testbed.Reject, Status: 403, Times: testbed.Always})
	s.apply(testbed.App{Kind: "Deployment", Labels: "app: web, version: two", Image: "web:2"}).Exits(t, 4)
	v1.Check(t, s.Link, s.ns, serving)
	s.kept("Pod", pods)
}

func TestAHandoverIsRefusedForWhatWouldStopSelectingThePods(t *testing.T) {
	s := newWebSet(t)
	v1, v2 := testbed.App{Kind: "Deployment", Labels: versioned}, testbed.App{Kind: "Deployment", Labels: "app: web"}
	s.apply(v1).Exits(t, 0)
	s.Apply(t, s.ns, `
{apiVersion: v1, kind: Service, metadata: {name: metrics}, spec: {selector: {version: one}, ports: [{port: 80}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: budget}, spec: {minAvailable: 1, selector: {matchLabels: {version: one}}}}
---
{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: fence}, spec: {podSelector: {matchLabels: {version: one}}}}`)
	s.writesNothing(func() {
		s.apply(v2, "--replace=disruptive").Exits(t, 3).Says(t, "/metrics", "/budget", "/fence")
		s.apply(v2.Workload()+"\n---\n"+v1.Service()).Exits(t, 3).Says(t, "change its selector too", "--replace disruptive")
		v2.Spec = "minReadySeconds: -1,"
		s.apply(v2).Exits(t, 3).Says(t, "minReadySeconds")
	})
}

func TestAServiceThatIsDroppedOrWrittenLaterServesThroughAnUndoneHandover(t *testing.T) {
	s := newWebSet(t)
	v1 := testbed.App{Kind: "Deployment", Labels: versioned}
	s.apply(v1).Exits(t, 0)
	broken := testbed.App{Kind: "Deployment", Labels: "app: web, release: two", Image: "web:missing"}
	later := strings.Replace(broken.Service(), "{name: web}", "{name: web, annotations: {argocd.argoproj.io/sync-wave: '1'}}", 1)
	for _, service := range []string{"", later} {
		serving := s.Serving(t, s.ns, "web")
		s.apply(broken.Workload()+"\n---\n"+service).Exits(t, 4)
		v1.Check(t, s.Link, s.ns, serving)
	}
}

func TestAHandoverRunsWithoutWaitingAndKeepsAnAutoscalersCount(t *testing.T) {
	s := newWebSet(t)
	const autoscaler = `
---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
 spec: {minReplicas: 3, maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`
	v1 := testbed.App{Kind: "Deployment", Labels: versioned}
	s.apply(v1.String()+autoscaler).Exits(t, 0)
	serving := s.Serving(t, s.ns, "web")
	v2 := testbed.App{Kind: "Deployment", Labels: "app: web, version: two", Image: "slow-600"}
	s.apply(strings.Replace(v2.String(), "replicas: 3,", "", 1)+autoscaler, "--wait=false").Exits(t, 0).Says(t, "nverified")
	web := s.Get(t, "Deployment", s.ns, "web")
	if got := testbed.Field(web, ".spec.replicas") + testbed.Field(web, ".spec.selector.matchLabels.version"); got != "3two" || serving() != 3 {
		t.Errorf("replicas and version: %s", got)
	}
}

func TestClaimsGrowAndNoPodRestarts(t *testing.T) {
	s := newWebSet(t)
	sized := func(size string) testbed.App {
		return testbed.App{Kind: "StatefulSet", Labels: "app: web", Spec: claimTemplate("data", "standard", size)}
	}
	sizes := func(want string) {
		t.Helper()
		for _, claim := range s.List(t, "PersistentVolumeClaim", s.ns, "") {
			if got := testbed.Field(claim, ".status.capacity.storage"); got != want {
				t.Errorf("%s holds %s, want %s", claim.GetName(), got, want)
			}
		}
	}
	s.apply(sized("1Gi")).Exits(t, 0)
	s.run("restart").Exits(t, 0)
	pods, claims := s.uids("Pod"), s.uids("PersistentVolumeClaim")

	s.apply(sized("2Gi"), "--no-restarts").Exits(t, 0)
	sizes("2Gi")
	s.writesNothing(func() { s.apply(sized("1Gi")).Exits(t, 3).Says(t, "cannot shrink") })

	const job = "\n---\n{apiVersion: batch/v1, kind: Job, metadata: {name: check, annotations: {argocd.argoproj.io/sync-wave: '1'}}," +
		" spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: main, image: crash}]}}}}"
	s.apply(sized("3Gi").String()+job).Exits(t, 4).Says(t, "stay at 3Gi")
	sizes("3Gi")
	testbed.Eventually(t, "the Job's pod to go", func() bool { return len(s.uids("Pod")) == 3 })
	s.kept("Pod", pods)
	s.kept("PersistentVolumeClaim", claims)
}

func TestClaimsThatCannotGrowAreRefusedBeforehand(t *testing.T) {
	s := newWebSet(t)
	app := testbed.App{Kind: "StatefulSet", Labels: "app: web", Spec: "replicas: 1, " + claimTemplate("data", "fixed", "1Gi")}
	s.apply(app).Exits(t, 0)
	s.writesNothing(func() {
		s.apply(strings.Replace(app.String(), "1Gi", "2Gi", 1)).Exits(t, 3).Says(t, "data-web-0", "resize")
	})
}

func TestANewServiceNameIsCarriedOutOnlyWhenDisruptionIsAllowed(t *testing.T) {
	s := newWebSet(t)
	named := func(name string) testbed.App {
		return testbed.App{Kind: "StatefulSet", Labels: "app: web", Spec: "replicas: 1, serviceName: " + name +
			", persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}, " + claimTemplate("data", "standard", "1Gi")}
	}
	s.apply(named("old")).Exits(t, 0)
	claims := s.uids("PersistentVolumeClaim")
	s.writesNothing(func() { s.apply(named("new")).Exits(t, 3).Says(t, "spec.serviceName", "--replace disruptive") })
	s.apply(named("new"), "--replace=disruptive").Exits(t, 0)
	if got := testbed.Field(s.Get(t, "Pod", s.ns, "web-0"), ".spec.subdomain"); got != "new" {
		t.Errorf("the pod's subdomain is %q", got)
	}
	s.kept("PersistentVolumeClaim", claims)
}

func TestStuckStatefulSet(t *testing.T) {
	s := newWebSet(t)
	v1 := testbed.App{Kind: "StatefulSet", Labels: "app: web"}
	s.apply(v1).Exits(t, 0)
	before := s.uids("Pod")
	for _, image := range []string{"web:missing", "web:unready"} {
		serving := s.Serving(t, s.ns, "web")
		s.apply(testbed.App{Kind: "StatefulSet", Labels: "app: web", Image: image}).Exits(t, 4)
		v1.Check(t, s.Link, s.ns, serving)
		if got := testbed.Field(s.Get(t, "StatefulSet", s.ns, "web"), ".status.readyReplicas"); got != "3" {
			t.Errorf("%s pods are ready", got)
		}
	}
	s.apply(testbed.App{Kind: "StatefulSet", Labels: "app: web", Image: "web:unready"}, "--undo=false").Exits(t, 5)
	s.apply(v1).Exits(t, 0)
	if after := s.uids("Pod"); after["web-0"] != before["web-0"] || after["web-1"] != before["web-1"] {
		t.Errorf("pods that were ready have been replaced: had %v, has %v", before, after)
	}
}
