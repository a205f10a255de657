package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"fairway.dev/fairway/internal/api"
	"fairway.dev/fairway/internal/testbed"
	"fairway.dev/fairway/internal/testbed/postgres"
)

// releaseBanner makes a version of shop that is one ConfigMap, and waits for its rollout on rapid.
func (s *server) releaseBanner(t *testing.T, version string) {
	t.Helper()
	s.run(t, "version", "create", "shop", "--name", version, "--from", testbed.Dir(t, bannerFiles(version)), "--wait").Exits(t, 0)
}

func wantBannerOf(t *testing.T, link *testbed.Link, namespace, version string) {
	t.Helper()
	if got := testbed.Field(link.Get(t, "configmaps", namespace, "banner"), ".data.text"); got != version {
		t.Fatalf("the cluster runs %q, want %s", got, version)
	}
}

// spellings returns a text, and what base64 makes of it wherever it starts in a longer one.
func spellings(text string) []string {
	all := []string{text}
	for shift := range 3 {
		whole := text[shift:][:(len(text)-shift)/3*3]
		all = append(all, base64.StdEncoding.EncodeToString([]byte(whole)))
	}
	return all
}

func wantNoneOf(t *testing.T, where, content string, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		for _, spelling := range spellings(secret) {
			if strings.Contains(content, spelling) {
				t.Errorf("%s holds %s, as %s", where, secret, spelling)
			}
		}
	}
}

func TestPlantedSecretsReachNoReplyLogDatabaseOrBackup(t *testing.T) {
	t.Parallel()
	const inSecret, inValuesFrom, inCredential, inValues = "planted-in-secret", "planted-in-values-from", "planted-in-credential", "planted-in-own-values"
	s, link := startServer(t, "--log-level", "debug"), testbed.Cluster(t, 0)
	ns, other := link.Namespace(t), link.Namespace(t)
	link.Apply(t, ns, "{apiVersion: v1, kind: Secret, metadata: {name: given}, stringData: {values.yaml: 'password: "+inValuesFrom+"'}}")
	s.addCluster(t, "eu", link, "--channel", "rapid")
	s.configure(t, document("Credential", "git", "token: {value: "+inCredential+"}")+
		shopDocument("environments: {all: true}", "namespace: "+ns, "values: {note: "+inValues+"}", "valuesFrom: [{secret: given}]")+
		document("Application", "inline", "environments: {all: true}, namespace: "+other+
			", source: {manifests: [{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {key: "+inSecret+"}}]}"))

	var said strings.Builder
	release := func(name, template string, exit int) {
		chart := testbed.Dir(t, map[string]string{"Chart.yaml": shopChartYAML, "templates/all.yaml": template})
		said.WriteString(s.run(t, "version", "create", "shop", "--name", name, "--from", chart, "--wait").Exits(t, exit).Output)
	}
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: made}\nstringData:\n  a: {{ .Values.password }}\n  b: {{ .Values.note }}\n  c: " + inSecret + "\n"
	release("good", secret, 0)
	if got := testbed.Field(link.Get(t, "secrets", ns, "made"), ".data.a"); got != base64.StdEncoding.EncodeToString([]byte(inValuesFrom)) {
		t.Fatalf("the Secret holds %q", got)
	}
	// Helm and the API server both quote what they refuse.
	release("fails", `{{ fail (print .Values.password " " .Values.note) }}`, 3)
	release("invalid", secret+"---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: c, labels: {a: '{{ .Values.password }} {{ .Values.note }}'}}\n", 3)

	for _, app := range []string{"shop", "inline"} {
		for _, args := range [][]string{{"app", "show", app}, {"app", "status", app}, {"app", "diff", app}, {"version", "list", app}, {"rollout", "status", app, "--channel", "rapid"}} {
			said.WriteString(s.run(t, append(args, "-o", "json")...).Output)
		}
	}
	said.WriteString(s.run(t, "version", "diff", "shop", "good", "invalid").Output)
	for _, path := range []string{api.Prefix + "/config", api.Prefix + "/audit", api.Prefix + "/clusters", api.Prefix + "/rollouts", "/metrics"} {
		status, reply := s.request(t, http.MethodGet, path, "")
		if said.WriteString(reply); status != http.StatusOK {
			t.Errorf("GET %s: %d", path, status)
		}
	}
	clusterToken, _ := base64.StdEncoding.DecodeString(testbed.Field(link.Get(t, "secrets", "fairway-system", "fairway-token"), ".data.token"))
	secrets := []string{inSecret, inValuesFrom, inCredential, string(clusterToken), s.token}
	wantNoneOf(t, "a reply", said.String(), secrets...)

	secrets = append(secrets, inValues)
	archive, err := gzip.NewReader(bytes.NewReader([]byte(readFile(t, s.backUp(t)))))
	if err != nil {
		t.Fatal(err)
	}
	backup, err := io.ReadAll(archive)
	if err != nil || !bytes.Contains(backup, []byte("invalid")) {
		t.Fatalf("the backup lacks a version's name (%v)", err)
	}
	wantNoneOf(t, "the backup", string(backup), secrets...)
	s.Kill() // which leaves SQLite's log as it is
	wantNoneOf(t, "the server's log", s.Output(), secrets...)
	files, _ := os.ReadDir(s.dir)
	for _, file := range files {
		if file.Name() != "admin-token" && !file.IsDir() {
			wantNoneOf(t, file.Name(), readFile(t, s.dir, file.Name()), secrets...)
		}
	}
}

func TestAServiceAccountConfinesAnApplication(t *testing.T) {
	t.Parallel()
	s, link := startServer(t), testbed.Cluster(t, 1)
	ns, foreign := link.Namespace(t), link.Namespace(t)
	link.Apply(t, ns, `{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: deployer}, rules: [{apiGroups: [""], resources: [configmaps], verbs: ["*"]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: deployer},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: deployer}, subjects: [{kind: ServiceAccount, name: deployer, namespace: `+ns+`}]}`)
	link.Apply(t, foreign, "{apiVersion: v1, kind: Secret, metadata: {name: theirs}, stringData: {key: not-for-shop}}")
	s.addCluster(t, "eu", link)
	s.configure(t, document("Environment", "eu", "cluster: eu, channel: rapid, namespace: "+ns+", serviceAccount: "+ns+"/deployer")+shopDocument("environments: {all: true}"))
	s.releaseBanner(t, "v1")

	for name, files := range map[string]map[string]string{
		"elsewhere": {"a.yaml": bannerYAML("v2") + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: intruder, namespace: " + foreign + "}}"},
		"kind":      {"a.yaml": bannerYAML("v2") + "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: intruder}}"},
		"lookup":    {"Chart.yaml": shopChartYAML, "templates/a.yaml": bannerYAML(`{{ (lookup "v1" "Secret" "` + foreign + `" "theirs").data.key }}`)},
	} {
		s.run(t, "version", "create", "shop", "--name", name, "--from", testbed.Dir(t, files), "--wait").Exits(t, 3).Says(t, ns+":deployer")
	}
	wantBannerOf(t, link, ns, "v1")
	if link.Get(t, "configmaps", foreign, "intruder") != nil || link.Get(t, "serviceaccounts", ns, "intruder") != nil {
		t.Fatal("the application wrote beyond its account's rights")
	}
}

func TestABackupTakenDuringARolloutRestoresWhole(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string]func(*testing.T) []string{
		"sqlite":   func(*testing.T) []string { return nil },
		"postgres": func(t *testing.T) []string { return []string{"--database-url", postgres.Database(t)} },
	} {
		t.Run("into "+name, func(t *testing.T) {
			t.Parallel()
			flags, s, link := flags(t), startServer(t), testbed.Cluster(t, 2)
			first, last := link.Namespace(t), link.Namespace(t)
			s.addCluster(t, "eu", link, "--channel", "rapid")
			s.configure(t, document("Environment", "eu", "cluster: eu, channel: rapid, namespace: "+last)+
				"---\n{apiVersion: fairway.dev/v1, kind: Environment, metadata: {name: canary, labels: {wave: first}}, spec: {cluster: eu, channel: rapid, namespace: "+first+"}}\n"+
				document("Channel", "rapid", "publish: automatic, strategy: {waves: [{name: first, selector: {matchLabels: {wave: first}}}, {name: rest, approval: true}]}")+
				shopDocument("environments: {all: true}"))
			s.run(t, "version", "create", "shop", "--name", "v1", "--from", testbed.Dir(t, bannerFiles("v1"))).Exits(t, 0)
			testbed.Eventually(t, "the approval", func() bool {
				_, metrics := s.request(t, http.MethodGet, "/metrics", "")
				return strings.Contains(metrics, `fairway_rollouts{gate="approval",state="waiting"} 1`)
			})
			backup, catalog := s.backUp(t), s.export(t)
			s.Kill()

			restored := s.restoredFrom(t, backup, flags...)
			restored.wantExport(t, catalog)
			restored.run(t, "rollout", "status", "shop", "--channel", "rapid").Says(t, "approve")
			wantBannerOf(t, link, first, "v1")
			if link.Get(t, "configmaps", last, "banner") != nil {
				t.Fatal("the approval was skipped")
			}
			restored.run(t, "rollout", "approve", "shop", "--channel", "rapid").Exits(t, 0)
			restored.run(t, "rollout", "watch", "shop", "--channel", "rapid").Exits(t, 0)
			wantBannerOf(t, link, last, "v1")
		})
	}
}

func TestARestoredServerTakesNoClusterBack(t *testing.T) {
	t.Parallel()
	s, link := startServer(t), testbed.Cluster(t, 0)
	ns := link.Namespace(t)
	s.addCluster(t, "eu", link, "--channel", "rapid")
	s.configure(t, shopDocument("environments: {all: true}", "namespace: "+ns))
	s.releaseBanner(t, "v1")
	backup := s.backUp(t)
	s.releaseBanner(t, "v2")
	s.stop(t)

	restored := s.restoredFrom(t, backup)
	testbed.Eventually(t, "the difference to be reported", func() bool { return strings.Contains(restored.run(t, "app", "status", "shop").Stdout, "v2") })
	restored.wantVersions(t, "v1")
	restored.configure(t, document("Environment", "eu", "cluster: eu, channel: rapid, vars: {changed: 'yes'}"))
	restored.run(t, "app", "status", "shop").Says(t, "suspended")
	wantBannerOf(t, link, ns, "v2")
	restored.releaseBanner(t, "v3")
	wantBannerOf(t, link, ns, "v3")
}

func TestRetentionLeavesTheWayBack(t *testing.T) {
	t.Parallel()
	s, link := startServer(t, "--retention", "1s"), testbed.Cluster(t, 1)
	ns := link.Namespace(t)
	s.addCluster(t, "eu", link, "--channel", "rapid")
	s.configure(t, shopDocument("environments: {all: true}", "namespace: "+ns))
	for _, version := range []string{"v1", "v2", "v3", "v4"} {
		s.releaseBanner(t, version)
	}
	testbed.Eventually(t, "old versions to go", func() bool { return len(s.versionNames(t, "shop")) <= 2 })
	s.wantVersions(t, "v3", "v4")
	s.run(t, "audit").Says(t, "history.expire")
	s.run(t, "release", "rollback", "shop", "--channel", "rapid", "--wait").Exits(t, 0)
	wantBannerOf(t, link, ns, "v3")
}
