package e2e

import (
	"testing"

	"fairway.dev/fairway/internal/testbed"
)

var shopContexts = []string{"--context=sandbox-2", "--context=sandbox-3"}

// shopOnTwoClusters returns the set on each of shopContexts, and a view whose kubeconfig has both.
func shopOnTwoClusters(t *testing.T) (each [2]directShop, both directShop) {
	t.Helper()
	ns := testbed.Name(t)
	each = [2]directShop{{testbed.Cluster(t, 1), ns}, {testbed.Cluster(t, 2), ns}}
	link := *each[0].Link
	link.Kubeconfig = testbed.Kubeconfig(t, each[0].Link, each[1].Link)
	return each, directShop{&link, ns}
}

func TestDirectRefusalOnOneContextTouchesNone(t *testing.T) {
	t.Parallel()
	shops, both := shopOnTwoClusters(t)
	shops[1].Apply(t, both.ns, `
{apiVersion: v1, kind: Namespace, metadata: {name: `+both.ns+`}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}`)

	both.apply(t, "v1", shopContexts...).Exits(t, 3).Says(t, "sandbox-3: ", "ConfigMap "+both.ns+"/settings")
	for _, s := range shops {
		s.wantNoWrites(t)
	}
}

func TestDirectFailureOnOneContextUndoesAll(t *testing.T) {
	t.Parallel()
	shops, both := shopOnTwoClusters(t)
	both.apply(t, "v1", shopContexts...).Exits(t, 0).Says(t, "sandbox-2: Deployment", "sandbox-3: Deployment")

	// The second cluster fails only once the first has the new version running.
	write := testbed.Match{Resource: "deployments", Write: true}
	held := shops[1].Inject(t, testbed.Fault{Match: write, Action: testbed.Hold})
	run := both.command("apply", append(shopContexts, "-f", shopFiles(t, "v2"), "--failure-grace=1s")...).Start(t)
	held.Wait(t)
	testbed.Eventually(t, "v2 to run on the first cluster", func() bool { return shops[0].live(t)["Pod shop:v2"] == "true" })
	shops[1].Delete(t, "ConfigMap", both.ns, "only-v2")
	held.Clear(t)

	failed := run.Wait(t).Exits(t, 4).Says(t, "only-v2", "sandbox-2: Undone", "sandbox-3: Undone")
	for _, s := range shops {
		s.wantAt(t, "v1", failed)
	}
	both.run(t, "status", shopContexts...).Exits(t, 0)

	shops[0].run(t, "destroy", "--yes").Exits(t, 0)
	both.run(t, "destroy", append(shopContexts, "--yes")...).Exits(t, 0).Says(t, "is not installed")
	shops[1].wantGone(t)
}
