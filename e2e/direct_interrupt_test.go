package e2e

import (
	"os"
	"testing"

	"fairway.dev/fairway/internal/testbed"
)

// startSlowUpgrade returns a run that has written everything, and waits for a pod that takes minutes.
func (s directShop) startSlowUpgrade(t *testing.T, flags ...string) *testbed.Process {
	t.Helper()
	s.apply(t, "v1").Exits(t, 0)
	run := s.command("apply", append(flags, "-f", shopFiles(t, "slow-600"))...).Start(t)
	testbed.Eventually(t, "the new pod", func() bool { return s.live(t)["Pod shop:slow-600"] != "" })
	return run
}

func TestDirectCtrlCUndoesTheRun(t *testing.T) {
	t.Parallel()
	s := newDirectShop(t, 0)
	run := s.startSlowUpgrade(t)
	run.Signal(os.Interrupt)
	s.wantAt(t, "v1", run.Wait(t).Exits(t, 4).Says(t, "Interrupted", "revision 1 is running"))
	s.apply(t, "v2").Exits(t, 0) // the lock is free at once
}

func TestDirectCtrlCWhilePlanningChangesNothing(t *testing.T) {
	t.Parallel()
	s := newDirectShop(t, 1)
	held := s.Inject(t, testbed.Fault{Match: testbed.Match{DryRun: true}, Action: testbed.Hold})
	run := s.command("apply", "-f", shopFiles(t, "v1")).Start(t)
	held.Wait(t)
	run.Signal(os.Interrupt)
	run.Wait(t).Exits(t, 3).Says(t, "interrupted", "nothing was changed")
	s.wantNoWrites(t)
}

func TestDirectSecondRunnerIsRefusedUntilAKilledRunsLockLapses(t *testing.T) {
	t.Parallel()
	s := newDirectShop(t, 2)
	run := s.startSlowUpgrade(t)
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	second := directShop{s.Another(t), s.ns}
	second.apply(t, "v2").Exits(t, 3).Says(t, host)
	run.Kill()
	second.apply(t, "v2").Exits(t, 3).Says(t, host)
	second.wantNoWrites(t)

	s.wantAt(t, "v2", second.applyOnceUnlocked(t, "v2").Exits(t, 0).Says(t, "revision 2"))
}

func TestDirectFailedUndoListsWhatRemains(t *testing.T) {
	t.Parallel()
	s := newDirectShop(t, 0)
	run := s.startSlowUpgrade(t)
	refusing := s.Inject(t, testbed.Fault{Match: testbed.Match{Name: "settings", Write: true}, Times: testbed.Always, Action: testbed.Reject, Status: 403})
	run.Signal(os.Interrupt)
	run.Wait(t).Exits(t, 5).Says(t, "changes remain", "\n  ConfigMap "+s.ns+"/settings")
	if live := s.live(t); live["ConfigMap settings"] != "slow-600" || live["Secret login"] != "v1" {
		t.Errorf("want all but the settings undone, got %v", live)
	}
	s.run(t, "status").Exits(t, 1)

	refusing.Clear(t)
	s.wantAt(t, "v1", s.apply(t, "v1").Exits(t, 0))
}

func TestDirectRunThatLosesItsRightsSaysSoAndEnds(t *testing.T) {
	t.Parallel()
	s := newDirectShop(t, 1)
	run := s.startSlowUpgrade(t, "--failure-grace=3s")
	s.Inject(t, testbed.Fault{Times: testbed.Always, Action: testbed.Reject, Status: 403})
	s.DropWatches(t)
	run.Wait(t).Exits(t, 5).Says(t, "can no longer be read", "changes remain")
}

func TestDirectRefusedPruneIsAWarning(t *testing.T) {
	t.Parallel()
	s := newDirectShop(t, 2)
	s.apply(t, "v1").Exits(t, 0)
	s.Inject(t, testbed.Fault{Match: testbed.Match{Verb: "delete", Name: "only-v1", Write: true}, Action: testbed.Reject, Status: 403})
	s.apply(t, "v2").Exits(t, 0).Says(t, "warning: ConfigMap "+s.ns+"/only-v1 is kept")
	s.wantAt(t, "v2", s.apply(t, "v2").Exits(t, 0))
}
