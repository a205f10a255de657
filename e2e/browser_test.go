package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"fairway.dev/fairway/internal/testbed"
)

func TestAReleaseManagersDayInABrowser(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	b := openTab(t, s)
	app, link := testbed.Name(t), testbed.Cluster(t, 1)
	home := "/applications/" + app
	s.addCluster(t, "eu", link)
	documents := document("Channel", "stable", "strategy: {waves: [{name: canary, selector: {matchLabels: {canary: yes-please}}}, {name: everyone, approval: true}]}")
	for name, rest := range map[string][2]string{
		"dev": {"", "channel: rapid"}, "canary": {"canary: yes-please", ""}, "prod": {}, "tenant": {"", "channel: rapid, updates: manual"},
	} {
		documents += fmt.Sprintf("---\n{apiVersion: fairway.dev/v1, kind: Environment, metadata: {name: %s, labels: {%s}}, spec: {cluster: eu, namespace: %s-%[1]s, %[4]s}}\n", name, rest[0], app, rest[1])
	}
	s.configure(t, documents)
	wantImages := func(want string) {
		t.Helper()
		var got []string
		for _, env := range []string{"dev", "canary", "prod", "tenant"} {
			got = append(got, env+"="+strings.TrimPrefix(imageIn(t, link, app+"-"+env), "shop:"))
		}
		if strings.Join(got, " ") != want {
			t.Fatalf("the cluster has %s, want %s", got, want)
		}
	}
	createVersion := func(name string) {
		t.Helper()
		b.open(home + "/versions")
		b.click("a", "Create version")
		b.fill("name", name)
		b.fill("images", "shop:"+name)
		b.click("button", "Create version")
	}
	deployTo := func(environments ...string) {
		t.Helper()
		b.open(home)
		b.click("a", "Deploy")
		for _, env := range environments {
			b.click(fmt.Sprintf("[name=environment][value=%s]", env), "")
		}
		b.click("button", "Deploy")
	}
	promote := func(version string) {
		t.Helper()
		b.open(home + "/releases")
		b.click("#lane-stable a", "Promote "+version)
		b.sees("#page", "Nothing has changed yet")
	}

	t.Log("a link signs in, and leaves its token nowhere")
	b.open("/sign-in#token=" + s.token)
	b.sees("h1", "Fleet")
	history, err := chromedp.Run(b.ctx, chromedp.NavigationEntries())
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range history.Entries {
		wantNoneOf(t, "the browser's history", entry.URL, s.token)
	}
	b.awaits(`() => document.cookie === ""`)

	t.Log("add an application from pasted YAML, and configure it")
	b.click("a", "Add application")
	b.fill("name", app)
	b.fill("manifests", pastedYAML)
	b.click("button", "Add application")
	b.sees("#versions", "Manifests written in place")
	b.click("a", "Configuration")
	b.awaits(`() => { const e = document.getElementById("document"); return e.value = e.value.replace("spec: {}", "spec: {apply: {failureGrace: 2s}}") }`)
	b.click("button", "Save")
	b.sees("main", "there is no new version")

	t.Log("create a version, deploy it, and promote it")
	createVersion("2")
	b.sees("main", "Version 2 is created")
	deployTo("dev", "tenant")
	b.sees("#standing", "Succeeded")
	wantImages("dev=2 canary= prod= tenant=2")
	promote("2")
	b.click("button", "Promote")
	b.sees("#standing", "Succeeded")
	deployTo("canary", "prod") // stable had no environment, so the release has yet to meet its gates
	b.sees("#standing", "Needs approval")
	b.confirm("Approve")
	b.sees("#standing", "Succeeded")

	t.Log("promote after a preview, and approve a wave")
	createVersion("3")
	b.sees("#standing", "Succeeded")
	promote("3")
	b.sees("#page", "canary", "prod", "shop:2", "shop:3")
	wantImages("dev=3 canary=2 prod=2 tenant=2")
	b.click("button", "Promote")
	b.sees("#standing", "Needs approval")
	wantImages("dev=3 canary=3 prod=2 tenant=2")
	b.confirm("Pause")
	b.click("button", "Resume")
	b.click("nav a", "Fleet")
	b.click("#attention a", "Review")
	b.confirm("Approve")
	b.sees("#standing", "Succeeded")
	wantImages("dev=3 canary=3 prod=3 tenant=2")

	t.Log("watch a bad version fail, and read the cause")
	createVersion("4-missing")
	b.awaits(`() => window.notReloaded = true`)
	b.sees("#standing", "Rolled back")
	b.sees("#failure-0", "dev", "shop:4-missing")
	b.awaits(`() => window.notReloaded`)
	wantImages("dev=3 canary=3 prod=3 tenant=2")

	t.Log("take a manual update")
	b.open("/")
	b.click(".cell.caution", "2")
	b.sees("#standing", "Update available")
	b.confirm("Deploy 3")
	b.sees("#standing", "Succeeded")
	wantImages("dev=3 canary=3 prod=3 tenant=3")

	t.Log("roll back")
	b.open(home + "/releases")
	b.click("#lane-stable a", "Roll back")
	b.sees("h1", "back to 2 on stable")
	b.click("button", "Roll back")
	b.sees("#standing", "Succeeded")
	wantImages("dev=3 canary=2 prod=2 tenant=3")

	t.Log("every page loads cleanly, and fits a phone")
	b.do(chromedp.EmulateViewport(390, 800))
	for _, address := range []string{
		"/", "/applications", "/rollouts", "/channels", "/channels/stable", "/environments", "/environments/dev", "/clusters", "/audit", home, home + "/versions",
		home + "/versions/compare", home + "/releases", home + "/configuration", home + "/deploy", home + "/rollouts/1", home + "/environments/dev", home + "/environments/dev/logs",
	} {
		b.open(address)
		if width := until[int](b, `() => document.documentElement.scrollWidth`); width > 390 {
			t.Errorf("%s is %d pixels wide", address, width)
		}
	}
	b.click("button", "Sign out")
	b.sees("h1", "Sign in")
}

func TestALivePageKeepsScrollFocusAndWhatIsHalfTyped(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	b := openTab(t, s)
	s.configure(t, shopDocument()+document("Application", "other", ""))
	create := func(name string) {
		s.run(t, "version", "create", "shop", "--name", name, "--from", testbed.Dir(t, bannerFiles(name))).Exits(t, 0)
	}
	create("first")
	create("second")
	b.do(chromedp.EmulateViewport(1200, 360))
	b.open("/sign-in?next=/applications/shop/versions#token=" + s.token)
	b.click("#version-first button", "Reject")
	b.fill("reason", "half a tho")
	scrolled := until[float64](b, `() => { scrollBy(0, 40); return scrollY }`)

	create("third")
	b.sees("#versions", "third")
	b.do(chromedp.KeyEvent("ught"))
	if now := until[float64](b, `() => scrollY`); now < scrolled {
		t.Errorf("the page was scrolled by %v, and now by %v", scrolled, now)
	}
	b.click(":popover-open button", "Reject")
	b.sees("#version-first", "Rejected", "half a thought")

	t.Log("a filter is typed without a reload, and has an address")
	b.open("/applications")
	b.do(chromedp.KeyEvent("/"))
	b.awaits(`() => { document.activeElement.select(); return document.activeElement.type === "search" }`) // the driver types the "/" regardless
	b.do(chromedp.KeyEvent("oth"))
	b.awaits(`() => location.search === "?q=oth" && document.querySelectorAll("tbody tr").length === 1 && document.activeElement.value === "oth"`)

	t.Log("the page says when it has stopped following")
	s.as(t, "heir", "--role", "admin").run(t, "token", "revoke", "admin", "--yes").Exits(t, 0)
	b.sees("#connection", "no longer live")
}
