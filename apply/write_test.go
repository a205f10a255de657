package apply_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fairway.dev/fairway/apply"
	"fairway.dev/fairway/internal/testbed"
)

// patchAs sends a merge patch in JSON under a field manager.
func (f *fixture) patchAs(manager, kind, name, patch string, subresource ...string) {
	f.Helper()
	_, err := f.link.Resource(f.T, kind, f.ns).Patch(f.Context(), f.expand(name), types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: manager}, subresource...)
	if err != nil {
		f.Fatal(err)
	}
}

func TestAdoptionTakesOnlyWhatItIsToldTo(t *testing.T) {
	f := newFixture(t)
	plain, helms := configMap("plain", "new"), configMap("helms", "new")
	f.byHand(configMap("plain", "old"), configMap("helms", "old", annotated("meta.helm.sh/release-name", "shop")))
	f.wantText(f.refused(plain), "--adopt unowned")
	f.wantText(f.adopting(apply.AdoptUnowned).refused(plain, helms), "Helm release shop", "--adopt all")
	f.wantOutcome(f.adopting(apply.AdoptUnowned).apply(plain), "ConfigMap", "plain", apply.Adopted)
	f.adopting(apply.AdoptAll).apply(plain, helms)
	f.want("ConfigMap", "helms", ".data.value", "new")
	f.steady(plain, helms)
}

func TestClientSideLeftovers(t *testing.T) {
	for _, manager := range []string{"kubectl-client-side-apply", "helm"} {
		t.Run(manager, func(t *testing.T) {
			f := newFixture(t)
			v1 := deployment("web", "web:1", "minReadySeconds: 1", "hostname: old", annotated("old", "yes"))
			if _, err := f.link.Resource(t, "Deployment", f.ns).Create(t.Context(), f.parse(v1)[0].Unstructured, metav1.CreateOptions{FieldManager: manager}); err != nil {
				t.Fatal(err)
			}
			f.patchAs("a-controller", "Deployment", "web", `{"metadata":{"annotations":{"theirs":"yes"}}}`)
			f.adopting(apply.AdoptUnowned).apply(v1)
			if sets := f.link.List(t, "ReplicaSet", f.ns, ""); len(sets) != 1 {
				t.Fatalf("adoption rolled the pods: %d ReplicaSets", len(sets))
			}
			f.apply(deployment("web", "web:1", "", ""))
			for path, value := range map[string]string{".spec.minReadySeconds": "", ".spec.template.spec.hostname": "", ".metadata.annotations.old": "", ".metadata.annotations.theirs": "yes"} {
				f.want("Deployment", "web", path, value)
			}
		})
	}
}

func TestStringData(t *testing.T) {
	f := newFixture(t)
	f.apply(`{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: one, b: two}, data: {c: dGhyZWU=}}`)
	const v2 = `{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: one}}`
	f.apply(v2)
	f.want("Secret", "s", ".data", `{"a":"b25l"}`)
	f.steady(v2)
}

func TestAutoscaler(t *testing.T) {
	f := newFixture(t)
	const autoscaler = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {minReplicas: 1, maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`
	f.apply(autoscaler, deployment("web", "web:1", "replicas: 2", ""))

	// An autoscaler that has not scaled yet manages nothing, so dropping the field would reset it.
	f.apply(autoscaler, deployment("web", "web:1", "", ""))
	f.want("Deployment", "web", ".spec.replicas", "2")

	f.patchAs("kube-controller-manager", "Deployment", "web", `{"spec":{"replicas":5}}`, "scale")
	f.apply(autoscaler, deployment("web", "web:2", "replicas: 1", ""))
	f.want("Deployment", "web", ".spec.replicas", "5")
	f.steady(autoscaler, deployment("web", "web:2", "replicas: 1", ""))
	f.run(apply.Undone, autoscaler, deployment("web", "web:missing", "replicas: 1", ""))
	f.want("Deployment", "web", ".spec.replicas", "5")

	f.apply(deployment("web", "web:2", "replicas: 1", ""))
	f.want("Deployment", "web", ".spec.replicas", "1")
}

func TestStrategyToRecreate(t *testing.T) {
	f := newFixture(t)
	statefulSet := func(spec string) string {
		return strings.Replace(deployment("db", "db:1", spec, ""), "Deployment", "StatefulSet", 1)
	}
	v1 := []string{deployment("web", "web:1", "", ""), statefulSet("")}
	v2 := []string{deployment("web", "web:1", "strategy: {type: Recreate}", ""), statefulSet("updateStrategy: {type: OnDelete}")}
	f.apply(v1...)
	uid := f.uid("Deployment", "web")
	f.apply(v2...)
	f.want("Deployment", "web", ".spec.strategy", `{"type":"Recreate"}`)
	f.want("StatefulSet", "db", ".spec.updateStrategy", `{"type":"OnDelete"}`)
	f.steady(v2...)
	f.apply(v1...)
	f.want("Deployment", "web", ".spec.strategy.type", "RollingUpdate")
	f.want("StatefulSet", "db", ".spec.updateStrategy.type", "RollingUpdate")
	f.wantUID("Deployment", "web", uid)
}

func TestDuplicateEnv(t *testing.T) {
	f := newFixture(t)
	container := func(fields string) string {
		return strings.Replace(deployment("web", "web:1", "", ""), "name: main", "name: main, "+fields, 1)
	}
	result := f.apply(container("env: [{name: A, value: first}, {name: B, value: b}, {name: A, value: last}], ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}]"))
	f.wantText(strings.Join(result.Warnings, "\n"), "sets A more than once")
	f.want("Deployment", "web", ".spec.template.spec.containers[0].env[*].value", "last b")
	f.wantText(f.refused(container("ports: [{containerPort: 80}, {containerPort: 80, protocol: TCP}]")), "ports[1]", "80/TCP")
}

func TestInjectedCA(t *testing.T) {
	f := newFixture(t)
	f.cleanUp("ValidatingWebhookConfiguration", "NS")
	version := func(timeout int) []string {
		return []string{
			fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: certs, labels: {v: "%d"}}, data: {tls.crt: ""}}`, timeout),
			fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: NS}, webhooks: [
  {name: a.example.com, timeoutSeconds: %d, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {caBundle: Cg==, service: {namespace: NS, name: hook}}}]}`, timeout),
		}
	}
	f.apply(version(1)...)
	f.patchAs("injector", "Secret", "certs", `{"data":{"tls.crt":"Y2VydA==","tls.key":"a2V5"}}`)
	_, err := f.link.Resource(t, "ValidatingWebhookConfiguration", "").Patch(t.Context(), f.ns, types.JSONPatchType,
		[]byte(`[{"op":"add","path":"/webhooks/0/clientConfig/caBundle","value":"Y2VydA=="}]`), metav1.PatchOptions{FieldManager: "injector"})
	if err != nil {
		t.Fatal(err)
	}
	f.steady(version(1)...)
	f.apply(version(2)...)
	f.want("Secret", "certs", ".data", `{"tls.crt":"Y2VydA==","tls.key":"a2V5"}`)
	f.want("ValidatingWebhookConfiguration", "NS", ".webhooks[0]['timeoutSeconds','clientConfig.caBundle']", "2 Y2VydA==")
}

func TestDroppingTheServiceAccountTakesEffect(t *testing.T) {
	f := newFixture(t)
	f.apply(account, deployment("web", "web:1", "", "serviceAccountName: runner"))
	f.apply(deployment("web", "web:1", "", ""))
	f.want("Deployment", "web", ".spec.template.spec.serviceAccountName", "")
	f.steady(deployment("web", "web:1", "", ""))
}

func TestSafeReplacements(t *testing.T) {
	f := newFixture(t)
	version := func(v string) []string {
		return []string{
			job("once", "job:"+v, ""), account, strings.Replace(readerRole, "name: reader", "name: reader"+v, 1), binding("reader" + v),
			`{apiVersion: v1, kind: ConfigMap, metadata: {name: frozen}, immutable: true, data: {v: "` + v + `"}}`,
			`{apiVersion: v1, kind: Secret, metadata: {name: frozen}, immutable: true, stringData: {v: "` + v + `"}}`,
		}
	}
	f.apply(version("1")...)
	f.wantText(f.with(func(o *apply.Options) { o.Replace = apply.ReplaceNever }).refused(version("2")...),
		"Job NS/once: spec.template", "RoleBinding NS/reader: roleRef", "ConfigMap NS/frozen: data", "Secret NS/frozen: data", "--replace safe")
	f.wantOutcome(f.apply(version("2")...), "Job", "once", apply.Replaced)
	f.want("Job", "once", ".status.succeeded", "1")
	f.steady(version("2")...)

	f.run(apply.Undone, append(version("3"), deployment("web", "web:missing", "", ""))...)
	f.want("RoleBinding", "reader", ".roleRef.name", "reader2")
	f.want("ConfigMap", "frozen", ".data.v", "2")
	f.want("Secret", "frozen", ".data.v", "Mg==")
	// The undo does not run the old Job again, and neither does the next apply.
	f.wantGone("Job", "once")
	f.steady(version("2")...)
}

func TestAJobThatOnlyLosesAFieldIsReplacedToo(t *testing.T) {
	f := newFixture(t)
	f.apply(strings.Replace(job("once", "job:1", ""), "restartPolicy", "hostname: old, restartPolicy", 1))
	f.wantOutcome(f.apply(job("once", "job:1", "")), "Job", "once", apply.Replaced)
	f.want("Job", "once", ".spec.template.spec.hostname", "")
}

func TestDisruptiveReplacementsNeedTheFlag(t *testing.T) {
	f := newFixture(t)
	service := func(spec string) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}], %s}}`, spec)
	}
	pod := func(field string) string { return strings.Replace(barePod, "serviceAccountName: runner", field, 1) }
	f.apply(service("clusterIP: None"), pod("hostname: a"), claim("data", "standard"))

	// The API server accepts the loss of "None", and leaves the Service headless.
	f.wantText(f.refused(service(""), pod("hostname: b"), claim("data", "standard")), "Service NS/web: spec.clusterIP", "Pod NS/bare: spec", "--replace disruptive")
	disruptive := f.with(func(o *apply.Options) { o.Replace = apply.ReplaceDisruptive })
	f.wantText(disruptive.refused(claim("data", "fixed")), "spec.storageClassName", "never replaced")
	disruptive.apply(service(""), pod("hostname: b"), claim("data", "standard"))
	f.want("Pod", "bare", ".spec.hostname", "b")
	if address := f.field("Service", "web", ".spec.clusterIP"); !strings.HasPrefix(address, "127.") {
		t.Errorf("the Service has the address %q", address)
	}
}

func TestNoRestartsNamesTheFieldsThatWouldRollPods(t *testing.T) {
	f := newFixture(t)
	f.apply(base, deployment("web", "web:1", "", ""))
	careful := f.with(func(o *apply.Options) { o.NoRestarts = true })
	f.wantText(careful.refused(base, deployment("web", "web:2", "", "hostname: new")), "spec.template.spec.containers[0].image, spec.template.spec.hostname")
	careful.apply(configMap("base", "2"), deployment("web", "web:1", "replicas: 2", ""), deployment("new", "web:1", "", ""))
}

func TestCreateOnlyObjectsAreNeverUpdated(t *testing.T) {
	f := newFixture(t)
	ignore := annotated("client.lifecycle.config.k8s.io/mutation", "ignore")
	f.apply(configMap("seed", "1", ignore), configMap("sent", "1", annotated("config.kubernetes.io/local-config", "false")))
	f.apply(configMap("seed", "2", ignore), configMap("sent", "1"), configMap("local", "1", annotated("config.kubernetes.io/local-config", "true")))
	f.want("ConfigMap", "seed", ".data.value", "1")
	f.run(apply.Undone, configMap("seed", "3"), broken)
	f.want("ConfigMap", "seed", ".data.value", "2")
	f.wantGone("ConfigMap", "local")
}

func TestTransientFaultsAreRetried(t *testing.T) {
	for name, fault := range map[string]testbed.Fault{
		"429": {Action: testbed.Reject, Status: http.StatusTooManyRequests}, "503": {Action: testbed.Reject, Status: http.StatusServiceUnavailable},
		"reset": {Action: testbed.Reset}, "lost reply": {Action: testbed.LoseReply},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.apply(base, configMap("old", "1"))
			var injected []*testbed.Injected
			for _, fault.Match = range []testbed.Match{
				{Resource: "secrets", Write: true}, {Name: "base", Write: true}, {Name: "new", Write: true}, {Name: "old", Write: true}, {Name: "base", DryRun: true},
			} {
				injected = append(injected, f.link.Inject(t, fault))
			}
			f.apply(configMap("base", "2"), configMap("new", "1"))
			for _, fault := range injected {
				if fault.Clear(t) != 1 {
					t.Error("a fault did not strike")
				}
			}
			f.want("ConfigMap", "base", ".data.value", "2")
			f.wantGone("ConfigMap", "old")
			f.steady(configMap("base", "2"), configMap("new", "1"))
		})
	}
}

func TestSteadyStateListsByKind(t *testing.T) {
	f := newFixture(t)
	var documents []string
	for i := range 40 {
		documents = append(documents, configMap(fmt.Sprint("c", i), "1"), strings.Replace(account, "runner", fmt.Sprint("a", i), 1))
	}
	f.apply(documents...)
	f.steady(documents...)
	if requests := f.link.Requests(t); len(requests) > 4 {
		t.Errorf("80 unchanged objects took %d requests: %v", len(requests), requests)
	}
}
