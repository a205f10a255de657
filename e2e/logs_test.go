package e2e

import (
	"os"
	"strings"
	"testing"

	"fairway.dev/fairway/internal/testbed"
)

func TestLogsFollowOldAndNewPodsThroughAFailedUpgrade(t *testing.T) {
	s := newWebSet(t)
	s.run("logs").Exits(t, 3)
	app := testbed.App{Kind: "Deployment", Labels: "app: web", Spec: "replicas: 1,"}
	s.apply(app).Exits(t, 0)
	s.Apply(t, s.ns, "{apiVersion: v1, kind: Pod, metadata: {name: stranger, labels: {app: web}}, spec: {containers: [{name: main, image: stranger}]}}")
	follow := s.command("logs", "--follow").Start(t)
	follow.WaitFor(t, "starting web:1")

	s.DropWatches(t)
	app.Image = "web:crash"
	s.apply(app).Exits(t, 4)
	follow.WaitFor(t, "fatal: simulated crash")
	follow.Signal(os.Interrupt)
	if output := follow.Wait(t).Exits(t, 0).Output; strings.Count(output, "starting web:1") != 1 || strings.Contains(output, "stranger") {
		t.Errorf("a line twice, or another's:\n%s", output)
	}
	s.run("logs").Exits(t, 0).Says(t, "the last upgrade failed", "fatal: simulated crash", "starting web:1")
}

func TestLogsOfAFailedInstallOutliveItsPods(t *testing.T) {
	s := newWebSet(t)
	s.apply(testbed.App{Kind: "StatefulSet", Labels: "app: web", Image: "web:crash"}).Exits(t, 4)
	s.run("logs").Exits(t, 0).Says(t, "the last install failed", "fatal: simulated crash")
}

func TestLogsCanBeLimited(t *testing.T) {
	s := newWebSet(t)
	s.apply(`
{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: main, image: crash-for-1}]}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: task}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: task}]}}}}`,
		"--failure-grace=10s").Exits(t, 0)
	s.run("logs").Exits(t, 0).Says(t, "starting task", "starting crash-for-1")
	if r := s.run("logs", "--previous").Exits(t, 0).Says(t, "fatal: simulated crash"); strings.Contains(r.Stdout, "task") {
		t.Error(r)
	}
	if r := s.run("logs", "--tail=1").Exits(t, 0); strings.Count(r.Stdout, "\n") != 2 {
		t.Error(r)
	}
	testbed.Eventually(t, "the first lines to be too old", func() bool {
		r := s.run("logs", "--since=2s").Exits(t, 0)
		return strings.Contains(r.Stdout, "heartbeat") && !strings.Contains(r.Stdout, "starting")
	})
}
