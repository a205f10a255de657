package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"fairway.dev/fairway/internal/testbed"
	"fairway.dev/fairway/internal/testbed/upstream"
)

// bannerIn returns a key of the ConfigMap called banner, or nothing while there is none.
func bannerIn(t *testing.T, c *testbed.Link, namespace, key string) string {
	t.Helper()
	for _, o := range c.List(t, "ConfigMap", namespace, "") {
		if o.GetName() == "banner" {
			return testbed.Field(o, ".data."+key)
		}
	}
	return ""
}

func TestAPushReachesRapidAndPromotesWithItsUpstreamGone(t *testing.T) {
	t.Parallel()
	bases := upstream.NewRepository(t)
	bases.Commit("Share", map[string]string{"banner/kustomization.yaml": "resources: [banner.yaml]\n", "banner/banner.yaml": bannerYAML("shared")})
	basesURL, basesServer := bases.OverHTTP(upstream.Options{})
	overlay := func(release string) map[string]string {
		return map[string]string{"deploy/prod/patch.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: banner}, data: {release: " + release + "}}"}
	}
	repo := upstream.NewRepository(t)
	repo.Commit("Lay out", map[string]string{
		"base/kustomization.yaml":        "resources:\n  - " + basesURL + "//banner?ref=main\n",
		"deploy/prod/kustomization.yaml": "resources: [../../base]\npatches: [{path: patch.yaml}]\n",
	})
	repo.Commit("Release one", overlay("one"))
	url, gitServer := repo.OverHTTP(upstream.Options{Password: "git-token", TLS: true})

	rapid, stable, ns := testbed.Cluster(t, 0), testbed.Cluster(t, 1), testbed.Name(t)
	s := startServer(t)
	s.addCluster(t, "dev", rapid, "--channel", "rapid")
	s.addCluster(t, "prod", stable, "--channel", "stable")
	s.configure(t, credentialDocument("git", fmt.Sprintf("{token: %s, certificateAuthority: %q}", secretFile(t, "git-token"), gitServer.CA()))+
		shopDocument("source: {git: {url: '"+url+"', ref: main, path: deploy/prod, credential: git}}", "interval: 1s", "environments: {all: true}", "namespace: "+ns))
	testbed.Eventually(t, "the first commit on rapid", func() bool { return bannerIn(t, rapid, ns, "release") == "one" })

	pushed := repo.Commit("Release two", overlay("two"))[:7]
	testbed.Eventually(t, "the push on rapid", func() bool { return bannerIn(t, rapid, ns, "release") == "two" })
	s.run(t, "rollout", "watch", "shop", "--channel", "rapid").Exits(t, 0)
	if got := bannerIn(t, stable, ns, "release"); got != "" {
		t.Fatalf("stable got %q unasked", got)
	}

	basesServer.Close()
	if err := os.RemoveAll(repo.Dir); err != nil {
		t.Fatal(err)
	}
	s.awaitSourceError(t, "not found")
	s.run(t, "app", "status", "shop").Says(t, "not found")
	s.stop(t)
	s.start(t)
	s.run(t, "release", "promote", "shop", "--to", "stable", "--wait").Exits(t, 0)
	for _, c := range []*testbed.Link{rapid, stable} {
		if got := bannerIn(t, c, ns, "text") + " " + bannerIn(t, c, ns, "release"); got != "shared two" {
			t.Errorf("%s has %q", c.Name, got)
		}
	}
	newest := strings.Split(s.run(t, "version", "list", "shop").Exits(t, 0).Stdout, "\n")[1]
	if !strings.HasPrefix(newest, pushed) || !strings.Contains(newest, "rapid,stable") || !strings.Contains(newest, "dev,prod") {
		t.Errorf("got the line %q", newest)
	}
}

func TestOneVersionRendersForEachEnvironment(t *testing.T) {
	t.Parallel()
	c := testbed.Cluster(t, 0)
	eu, canary := c.Namespace(t), c.Namespace(t)
	for _, ns := range []string{eu, canary} {
		c.Apply(t, ns, `{apiVersion: v1, kind: Secret, metadata: {name: shop-values}, stringData: {values.yaml: "{c: from-secret, d: lost, e: lost}"}}`)
	}
	template := `
apiVersion: v1
kind: ConfigMap
metadata: {name: banner}
data:
  text: {{ list .Values.a .Values.b .Values.c .Values.d .Values.e | join " " }}
  host: {{ quote .Values.host }}
  chart: {{ .Chart.Name }}
`
	dir := testbed.Dir(t, map[string]string{
		"shop/Chart.yaml": shopChartYAML, "shop/templates/banner.yaml": template, "shop/values.yaml": "{a: chart, b: lost, c: lost, d: lost, e: lost}",
		"next/Chart.yaml": "{apiVersion: v2, name: next, version: 2.0.0}", "next/templates/banner.yaml": template, "next/values.yaml": "a: next",
		"prod.yaml": "{b: file, c: lost, d: lost, e: lost}",
	})
	environment := func(name, ns, labels, vars string) string {
		return fmt.Sprintf("---\n{apiVersion: fairway.dev/v1, kind: Environment, metadata: {name: %s, labels: {tier: prod, %s}}, spec: {cluster: one, namespace: %s, channel: stable, vars: {%s}}}\n", name, labels, ns, vars)
	}
	application := func(d string) string {
		return shopDocument("environments: {matchLabels: {tier: prod}}", "valuesFiles: [../prod.yaml]", "valuesFrom: [{secret: shop-values}]",
			`values: {d: `+d+`, e: values, host: "${{ vars.domain }}"}`,
			`patches: [{target: {name: banner}, patch: '[{"op": "add", "path": "/data/place", "value": "${{ cluster.name }}/${{ environment.name }}"}]'}]`,
			`overrides: [{selector: {matchLabels: {canary: "true"}}, path: next, values: {e: override}, patches: [{patch: "{apiVersion: v1, kind: ConfigMap, metadata: {name: banner}, data: {note: ${{ vars.domain }}}}"}]}]`)
	}
	s := startServer(t)
	s.addCluster(t, "one", c)
	s.configure(t, environment("eu", eu, "", "domain: eu.example.com")+environment("canary", canary, `canary: "true"`, "")+application("values"))
	s.run(t, "version", "create", "shop", "--from", dir+"/shop", "--name", "v1").Exits(t, 0)

	s.run(t, "release", "publish", "shop", "v1", "--channel", "stable", "--wait").Exits(t, 3).Says(t, `environment canary has no variable "domain"`)
	if got := bannerIn(t, c, eu, "text"); got != "" {
		t.Fatalf("the refused rollout wrote %q", got)
	}

	const awkward = "x\nadded: true"
	s.configure(t, environment("canary", canary, `canary: "true"`, fmt.Sprintf("domain: %q", awkward)))
	s.run(t, "release", "publish", "shop", "v1", "--channel", "stable", "--wait").Exits(t, 0)
	for ns, data := range map[string]map[string]string{
		eu:     {"chart": "shop", "text": "chart file from-secret values values", "host": "eu.example.com", "place": "one/eu", "note": ""},
		canary: {"chart": "next", "text": "next file from-secret values override", "host": awkward, "place": "one/canary", "note": awkward, "added": ""},
	} {
		for key, want := range data {
			if got := bannerIn(t, c, ns, key); got != want {
				t.Errorf("%s in %s: got %q, want %q", key, ns, got, want)
			}
		}
	}

	s.run(t, "app", "diff", "shop").Exits(t, 0)
	s.configure(t, application("changed"))
	s.wantVersions(t, "v1", "v1-r2")
	diff := s.run(t, "app", "diff", "shop", "--version", "v1-r2").Exits(t, 1).Says(t, "eu", "changed values", "canary", "changed override")
	if strings.Contains(diff.Output+s.Output(), "from-secret") {
		t.Errorf("a value of valuesFrom shows in:\n%s", diff)
	}
	if got := bannerIn(t, c, eu, "text"); strings.Contains(got, "changed") {
		t.Errorf("the change skipped its channel: %q", got)
	}
}
