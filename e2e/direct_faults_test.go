package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"testing"

	"fairway.dev/fairway/internal/testbed"
)

// A mishap is a way in which one request of a run goes wrong.
type mishap struct {
	name  string
	fault testbed.Fault
	// transient mishaps must be ridden out. The others may end the run.
	transient bool
}

func TestUpgradeEndsWholeWhenFailedAtEachRequest(t *testing.T) {
	t.Parallel()
	atEachRequest(t, 2,
		mishap{name: "forbidden", fault: testbed.Fault{Action: testbed.Reject, Status: http.StatusForbidden}},
		mishap{name: "forbidden from then on", fault: testbed.Fault{Action: testbed.Reject, Status: http.StatusForbidden, Times: testbed.Always}},
		mishap{name: "server error", fault: testbed.Fault{Action: testbed.Reject, Status: http.StatusInternalServerError}, transient: true},
		mishap{name: "throttled", fault: testbed.Fault{Action: testbed.Reject, Status: http.StatusTooManyRequests}, transient: true},
		mishap{name: "reset", fault: testbed.Fault{Action: testbed.Reset}, transient: true},
		mishap{name: "reply lost", fault: testbed.Fault{Action: testbed.LoseReply}, transient: true},
	)
}

func TestUpgradeEndsWholeWhenKilledAtEachRequest(t *testing.T) {
	t.Parallel()
	atEachRequest(t, 2,
		mishap{name: "killed before", fault: testbed.Fault{Action: testbed.Hold}},
		mishap{name: "killed after", fault: testbed.Fault{Action: testbed.HoldReply}},
	)
}

// atEachRequest lets each mishap strike a sample of an upgrade's requests, or every one of them when
// FAIRWAY_FAULTS is "all". FAIRWAY_SEED picks another sample.
func atEachRequest(t *testing.T, sample int, mishaps ...mishap) {
	s := newDirectShop(t, 0)
	s.apply(t, "v1").Exits(t, 0)
	s.Forget(t)
	s.apply(t, "v2").Exits(t, 0)
	requests, writes := len(s.Requests(t)), len(s.Writes(t))

	seed, _ := strconv.ParseUint(os.Getenv("FAIRWAY_SEED"), 10, 64)
	random := rand.New(rand.NewPCG(seed, uint64(len(mishaps))))
	t.Logf("an upgrade makes %d requests, %d of them writes; the seed is %d", requests, writes, seed)
	for _, m := range mishaps {
		positions := random.Perm(requests)
		if os.Getenv("FAIRWAY_FAULTS") != "all" {
			// A sample is spent on the writes, where there is most to get wrong.
			m.fault.Match.Write, positions = true, random.Perm(writes)[:sample]
		}
		for _, position := range positions {
			m.fault.Nth = position + 1
			m, next := m, []string{"v1", "v2"}[random.IntN(2)]
			t.Run(fmt.Sprintf("%s at %d then %s", m.name, m.fault.Nth, next), func(t *testing.T) {
				t.Parallel()
				upgradeThrough(t, newDirectShop(t, position%3), m, next)
			})
		}
	}
}

// upgradeThrough checks that the exit code tells the truth, and that one more run ends wholly at next.
func upgradeThrough(t *testing.T, s directShop, m mishap, next string) {
	s.apply(t, "v1").Exits(t, 0)
	fault := s.Inject(t, m.fault)
	run := s.command("apply", "-f", shopFiles(t, "v2"), "--failure-grace=10s").Start(t)
	// Requests that are in flight together arrive in any order, and their number varies a little.
	select {
	case request := <-fault.Struck(t):
		t.Logf("struck %s", request)
		if m.fault.Action == testbed.Hold || m.fault.Action == testbed.HoldReply {
			run.Kill()
		}
	case <-run.Done():
	}
	result := run.Wait(t)
	fault.Clear(t)
	t.Log(result)

	switch {
	case m.transient:
		s.wantAt(t, "v2", result.Exits(t, 0))
	case result.Code == 0:
		if live := s.live(t); live["Pod shop:v2"] != "true" || live["ConfigMap settings"] != "v2" || live["Secret login"] != "v2" {
			t.Fatalf("a success left %v", live)
		} else if live["ConfigMap only-v1"] != "" {
			result.Says(t, "warning", "only-v1") // a prune that is refused is reported
		}
	case result.Code == 3, result.Code == 4:
		s.wantAt(t, "v1", result)
	case result.Code != -1:
		result.Exits(t, 5)
	}

	s.wantAt(t, next, s.applyOnceUnlocked(t, next).Exits(t, 0))
	s.run(t, "status").Exits(t, 0)
	s.run(t, "destroy", "--yes").Exits(t, 0)
	s.wantGone(t)
}
