package testbed

import (
	"testing"
	"time"
)

// Patience bounds every wait. It is long because tests share a busy machine; only a failure spends it.
const Patience = 2 * time.Minute

// Eventually waits until done is true. What completes the sentence "waiting for ...".
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 20 * time.Millisecond; !done(); pause = min(pause*3/2, 400*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s after %s", what, Patience)
		}
		time.Sleep(pause)
	}
}
