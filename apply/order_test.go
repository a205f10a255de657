package apply_test

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"fairway.dev/fairway/apply"
	"fairway.dev/fairway/health"
	"fairway.dev/fairway/internal/testbed"
)

const (
	wave      = "argocd.argoproj.io/sync-wave"
	dependsOn = "config.kubernetes.io/depends-on"
)

// wantReadyBefore checks by the cluster's clock that a Deployment was available before an object was created.
func (f *fixture) wantReadyBefore(deployment, kind, name string) {
	f.Helper()
	available := f.field("Deployment", deployment, `.status.conditions[?(@.type=="Available")].lastTransitionTime`)
	if created := f.field(kind, name, ".metadata.creationTimestamp"); created < available {
		f.Fatalf("%s was created at %s, and %s was available at %s", name, created, deployment, available)
	}
}

func TestEachWaveIsReadyBeforeTheNext(t *testing.T) {
	f := newFixture(t)
	f.apply(configMap("late", "1", annotated(wave, "1")), deployment("db", "db:slow-2", "", ""), configMap("early", "1", annotated(wave, "-1")))
	f.wantOrder("patch configmaps/early", "patch deployments/db", "patch configmaps/late")
	f.wantReadyBefore("db", "ConfigMap", "late")
	f.destroy()
	f.wantOrder("delete configmaps/late", "delete deployments/db", "delete configmaps/early")
}

func TestDependsOnOverridesTheOrderByNeed(t *testing.T) {
	f := newFixture(t)
	f.apply(
		deployment("web", "web:1", "", "volumes: [{name: v, configMap: {name: address}}]"),
		configMap("address", "1", annotated(dependsOn, "apps/namespaces/NS/Deployment/db")),
		deployment("db", "db:slow-2", "", ""), base)
	f.wantOrder("patch configmaps/base", "patch deployments/db", "patch configmaps/address", "patch deployments/web")
	f.wantReadyBefore("db", "ConfigMap", "address")
}

func TestACycleIsRefusedWithItsPath(t *testing.T) {
	f := newFixture(t)
	needs := func(name, other string) string {
		return configMap(name, "1", annotated(dependsOn, "/namespaces/NS/ConfigMap/"+other))
	}
	f.wantText(f.refused(needs("a", "b"), needs("b", "c"), needs("c", "a"), needs("d", "a")), "ConfigMap NS/a → ConfigMap NS/b → ConfigMap NS/c → ConfigMap NS/a")
	f.wantText(f.refused(needs("a", "b"), configMap("b", "1", annotated(wave, "1"))), "wait for each other")
}

func TestApplyTimeMutation(t *testing.T) {
	f := newFixture(t)
	const service = `{apiVersion: v1, kind: Service, metadata: {name: db}, spec: {ports: [{name: admin, port: 1}, {name: sql, port: %d}]}}`
	client := configMap("client", "${ip}:${port}", annotated("config.kubernetes.io/apply-time-mutation", `
- {sourceRef: {kind: Service, name: db}, sourcePath: $.spec.clusterIP, targetPath: $.data.value, token: "${ip}"}
- {sourceRef: {apiVersion: v1, kind: Service, name: db, namespace: NS}, sourcePath: '$.spec.ports[?(@.name=="sql")].port', targetPath: $.data.value, token: "${port}"}`))
	f.wantText(f.refused(client), "its source Service NS/db does not exist")
	if got := deferred(f.plan(client, fmt.Sprintf(service, 5432))); len(got) != 1 {
		t.Errorf("deferred %v", got)
	}
	f.apply(client, fmt.Sprintf(service, 5432))
	address := f.field("Service", "db", ".spec.clusterIP")
	f.want("ConfigMap", "client", ".data.value", address+":5432")
	f.steady(client, fmt.Sprintf(service, 5432))

	f.apply(client, fmt.Sprintf(service, 6432))
	f.want("ConfigMap", "client", ".data.value", address+":6432")
	f.run(apply.Undone, client, fmt.Sprintf(service, 7432), deployment("web", "web:missing", "", ""))
	f.want("ConfigMap", "client", ".data.value", address+":6432")
}

func TestWebhookInSet(t *testing.T) {
	f := newFixture(t)
	f.cleanUp("ValidatingWebhookConfiguration", "NS")
	// The API server calls the Service's address, which is on loopback. There the test stands in for the backend's pods.
	address := fmt.Sprintf("127.96.0.%d", 20+crc32.ChecksumIEEE([]byte(f.ns))%200)
	certificate, key, err := cert.GenerateSelfSignedCertKey(f.expand("hook.NS.svc"), nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	deployments := f.link.Resource(t, "Deployment", f.ns)
	var early atomic.Int32
	backend := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review struct{ Request struct{ UID string } }
		live, err := deployments.Get(r.Context(), "hook", metav1.GetOptions{})
		if err != nil || health.Of(live).State != health.Ready || json.NewDecoder(r.Body).Decode(&review) != nil {
			early.Add(1)
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintf(w, `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":%q,"allowed":true}}`, review.Request.UID)
	}))
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		t.Fatal(err)
	}
	if backend.Listener, err = new(net.ListenConfig).Listen(t.Context(), "tcp", address+":0"); err != nil {
		t.Skipf("this system has no loopback address %s; add it as an alias to run this test: %v", address, err)
	}
	backend.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	backend.StartTLS()
	t.Cleanup(backend.Close)
	port := backend.Listener.Addr().(*net.TCPAddr).Port

	f.apply(
		configMap("checked", "1"), configMap("needed", "1"),
		fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NS}, webhooks: [{
  name: a.example.com, failurePolicy: Fail, sideEffects: None, admissionReviewVersions: [v1],
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NS}},
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE, DELETE], resources: [configmaps]}],
  clientConfig: {caBundle: "%s", service: {namespace: NS, name: hook, port: %d}}}]}`, strings.ReplaceAll(base64.StdEncoding.EncodeToString(certificate), "NS", `N\x53`), port),
		fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: hook}, spec: {clusterIP: %s, selector: {app: hook}, ports: [{port: %d}]}}`, address, port),
		deployment("hook", "hook:slow-2", "", "volumes: [{name: v, configMap: {name: needed}}]"))
	f.wantOrder("patch configmaps/needed", "patch deployments/hook", "patch validatingwebhookconfigurations/NS", "patch configmaps/checked")
	f.wantReadyBefore("hook", "ConfigMap", "checked")
	f.destroy()
	if n := early.Load(); n > 0 {
		t.Errorf("the webhook was called %d times while its backend was not ready", n)
	}
}

func hook(events string, more ...string) string {
	return fmt.Sprintf("annotations: {helm.sh/hook: %q, %s}", events, strings.Join(more, ", "))
}

func TestHooksRunAtTheirEventsInTheOrderOfTheirWeights(t *testing.T) {
	f := newFixture(t)
	hooks := []string{
		job("second", "job:1", "", hook("pre-install,pre-upgrade", `helm.sh/hook-weight: "5"`, "helm.sh/hook-delete-policy: hook-succeeded")),
		configMap("first", "1", hook("pre-install", `helm.sh/hook-weight: "-5"`)),
		job("after", "job:1", "", annotated("argocd.argoproj.io/hook", "PostSync")),
		job("back", "job:1", "", hook("post-rollback")),
		job("goodbye", "job:1", "", hook("pre-delete")), job("farewell", "job:1", "", hook("post-delete")),
		job("test", "job:1", "", hook("test")), job("skipped", "job:1", "", annotated("argocd.argoproj.io/hook", "Skip")),
	}
	f.apply(append(hooks, base)...)
	if got, want := strings.Join(f.writeOrder(), ", "), "patch configmaps/first, patch jobs/second, delete jobs/second, patch configmaps/base, patch jobs/after"; got != want {
		t.Fatalf("an install wrote %s", got)
	}
	f.steady(append(hooks, base)...)

	f.apply(append(hooks, configMap("base", "2"))...)
	if got, want := strings.Join(f.writeOrder(), ", "), "patch jobs/second, delete jobs/second, patch configmaps/base, delete jobs/after, patch jobs/after"; got != want {
		t.Fatalf("an upgrade wrote %s", got)
	}
	f.rollback(apply.Succeeded, 0)
	f.want("Job", "back", ".status.succeeded", "1")

	f.link.Forget(t)
	f.destroy()
	f.wantOrder("patch jobs/goodbye", "delete configmaps/base", "patch jobs/farewell", "delete jobs/farewell")
	if jobs := f.link.List(t, "Job", f.ns, ""); len(jobs) > 0 {
		t.Errorf("the hook %s outlived the set", jobs[0].GetName())
	}
}

func TestAFailedHookStopsTheUpgradeBeforeAnyWorkloadIsWritten(t *testing.T) {
	f := newFixture(t)
	f.apply(deployment("web", "web:1", "", ""))
	result := f.run(apply.Undone, deployment("web", "web:2", "", ""), job("migrate", "job:crash", "", hook("pre-upgrade")))
	f.wantText(result.Cause, "Job NS/migrate")
	f.wantOutcome(result, "Deployment", "web", apply.Skipped)
	f.want("Deployment", "web", ".metadata.generation", testbed.Field(f.get("Deployment", "web"), ".status.observedGeneration"))
	f.want("Deployment", "web", ".spec.template.spec.containers[0].image", "web:1")
	f.want("Job", "migrate", ".status.failed", "1")

	f.run(apply.Undone, deployment("web", "web:2", "", ""), job("migrate", "job:crash", "", hook("pre-upgrade", "helm.sh/hook-delete-policy: hook-failed")))
	f.wantGone("Job", "migrate")
}

func TestAFailedPostDeleteHookIsListedAsRemaining(t *testing.T) {
	f := newFixture(t)
	f.apply(configMap("config", "1"), job("sweep", "job:crash", "", annotated("helm.sh/hook", "post-delete")))
	if remaining := f.tryDestroy(apply.Failed).Remaining; len(remaining) != 1 || remaining[0].Object.Name != "sweep" {
		t.Errorf("remaining: %v", remaining)
	}
	f.uid("Job", "sweep")
}
