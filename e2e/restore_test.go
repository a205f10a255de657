package e2e

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fairway.dev/fairway/internal/fleet"
	"fairway.dev/fairway/internal/testbed"
	"fairway.dev/fairway/internal/testbed/postgres"
)

// onBothDatabases runs a test with a source of `serve` flags, each for a new database of one kind.
func onBothDatabases(t *testing.T, test func(t *testing.T, database func() []string)) {
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, func() []string { return nil })
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, func() []string { return []string{"--database-url", postgres.Database(t)} })
	})
}

// switchTo has the fleet's helpers talk to another server.
func (f *shopFleet) switchTo(t *testing.T, s *server) {
	t.Helper()
	f.server, f.api = s, s.client(t)
}

func TestABackupTakenInTheMiddleOfAWriteRestoresWholeAndCarriesOn(t *testing.T) {
	t.Parallel()
	onBothDatabases(t, func(t *testing.T, database func() []string) {
		f := startShopFleetOn(t, startServer(t, "--database-url", postgres.Database(t)), canaryThen("", "approval: true", ""))
		canary := f.addEnv(t, "canary", 0, isCanary, "")
		f.addEnv(t, "eu", 0, hasShop, "")
		f.settle(t, "v1")
		hold := canary.Inject(t, testbed.Fault{Action: testbed.HoldReply, Match: testbed.Match{Namespace: canary.ns, Name: "settings", Write: true}})
		f.publish(t, "v2").Exits(t, 0)
		hold.Wait(t)
		f.publish(t, "v3").Exits(t, 0)
		catalog := func() (listed []string) {
			for _, line := range []string{"config export", "release list shop -o json", "version list shop -o json"} {
				listed = append(listed, f.do(t, line).Exits(t, 0).Stdout)
			}
			return listed
		}
		backup, held := f.backUp(t), catalog()
		f.Kill()
		hold.Clear(t)

		// The rollout stands still until the catalog has been compared.
		hold = canary.Inject(t, testbed.Fault{Action: testbed.Hold, Times: testbed.Always, Match: testbed.Match{Namespace: canary.ns}})
		f.switchTo(t, f.restoredFrom(t, backup, database()...))
		if diff := cmp.Diff(held, catalog()); diff != "" {
			t.Fatalf("the catalog is not the backup's (-held +restored):\n%s", diff)
		}
		hold.Clear(t)
		f.await(t, "shop", "stable", "approval")
		f.wantAt(t, "v2", "canary")
		f.wantAt(t, "v1", "eu")
		f.do(t, "rollout approve shop --channel stable --version v2 --wait").Exits(t, 0)
		f.await(t, "shop", "stable", "approval")
		f.wantAt(t, "v3", "canary")
		f.wantAt(t, "v2", "eu")
	})
}

// The backup holds a write of each kind under way, and the server went on to v3 before it was lost.
func TestARestoredServerDoesNotFinishWritesThatWouldTakeAClusterBack(t *testing.T) {
	t.Parallel()
	f := startShopFleet(t)
	applications := []string{"applying", "reverting", "removing", "uninstalling"}
	documents := []string{canaryThen("", "", "")}
	for _, app := range applications {
		documents = append(documents, fleetApplication(app, ""), f.envDocument(t, app, 1, app+`: here, canary: "true"`, ""))
		if app == "reverting" || app == "removing" {
			documents = append(documents, f.envDocument(t, app+"-unlicensed", 1, app+": here", ""))
		}
		f.envs[app].Apply(t, f.envs[app].ns, "{apiVersion: v1, kind: Namespace, metadata: {name: "+f.envs[app].ns+"}}\n---\n"+licence)
	}
	f.configure(t, strings.Join(documents, "\n---\n"))
	release := func(version string, apps ...string) {
		t.Helper()
		for _, app := range apps {
			if version == "v2" {
				f.createNeedy(t, app, version)
			} else {
				f.run(t, "version", "create", app, "--name", version, "--from", shopFiles(t, version)).Exits(t, 0)
			}
			f.run(t, "release", "publish", app, version, "--channel", "stable").Exits(t, 0)
		}
	}
	awaitEnd := func(apps ...string) {
		t.Helper()
		for _, app := range apps {
			f.await(t, app, "stable", "succeeded", "rolled-back")
		}
	}
	release("v1", "applying", "reverting", "uninstalling")
	awaitEnd("applying", "reverting", "uninstalling")

	var holds []*testbed.Injected
	for app, match := range map[string]testbed.Match{
		"applying": {Name: "only-v2"}, "reverting": {Name: "only-v1", Verb: "patch"}, "removing": {Verb: "delete"}, "uninstalling": {Verb: "delete"},
	} {
		match.Namespace, match.Write = f.envs[app].ns, true
		holds = append(holds, f.links[1].Inject(t, testbed.Fault{Action: testbed.HoldReply, Match: match}))
	}
	release("v2", "applying", "reverting", "removing")
	uninstall := f.command("app", "uninstall", "uninstalling", "--yes").Start(t)
	for _, hold := range holds {
		hold.Wait(t)
	}
	backup := f.backUp(t)
	for _, hold := range holds {
		hold.Clear(t)
	}
	uninstall.Wait(t).Exits(t, 0)
	awaitEnd(applications...)
	release("v3", applications...)
	awaitEnd(applications...)
	f.do(t, "app deploy uninstalling --env uninstalling --wait").Exits(t, 0)
	f.wantAt(t, "v3", applications...)
	f.stop(t)

	f.forgetRequests(t)
	f.switchTo(t, f.restoredFrom(t, backup))
	testbed.Eventually(t, "the backup's steps to end", func() bool {
		rollouts, err := f.api.Rollouts(t.Context(), fleet.RolloutQuery{InProgress: true})
		for _, r := range rollouts {
			if r.Tally.Changing > 0 {
				return false
			}
		}
		return err == nil
	})
	for _, app := range applications {
		t.Run(app, func(t *testing.T) {
			f.wantUntouched(t, app)
			f.wantAt(t, "v3", app)
			f.run(t, "app", "status", app).Says(t, "the cluster runs v3")
		})
	}
}
