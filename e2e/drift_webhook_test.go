package e2e

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	admission "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"fairway.dev/fairway/internal/testbed"
)

// mutateDeployments puts a real webhook in front of prod's Deployments. It moves the image to a mirror, and adds a sidecar.
func (s keptShop) mutateDeployments(t *testing.T) {
	t.Helper()
	hook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admission.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			return
		}
		patch := `[{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "mirror/web:1"}`
		if !strings.Contains(string(review.Request.Object.Raw), "sidecar:1") {
			patch += `, {"op": "add", "path": "/spec/template/spec/containers/-", "value": {"name": "sidecar", "image": "sidecar:1"}}`
		}
		review.Response = &admission.AdmissionResponse{UID: review.Request.UID, Allowed: true, Patch: []byte(patch + "]"), PatchType: new(admission.PatchTypeJSONPatch)}
		_ = json.NewEncoder(w).Encode(review)
	}))
	name := testbed.Name(t)
	t.Cleanup(hook.Close)
	t.Cleanup(func() { s.prod.Delete(t, "MutatingWebhookConfiguration", "", name) })
	authority := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hook.Certificate().Raw}))
	s.prod.Apply(t, "", fmt.Sprintf(`
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: %s}, webhooks: [{
  name: mirror.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: %q, caBundle: %s},
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}},
  rules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE]}]}]}`, s.prod.ns, name, hook.URL, authority))
	testbed.Eventually(t, "the webhook to be called", func() bool {
		probe := s.prod.Apply(t, s.prod.ns, strings.Replace(deploymentWith("replicas: 0", ""), "name: web", "name: probe", 1))
		return testbed.Field(probe, webImage) == "mirror/web:1"
	})
}

// watchObject returns a function that gives every state which an object has had from now until then.
func watchObject(t *testing.T, link *testbed.Link, kind, namespace, name string) func() []*unstructured.Unstructured {
	t.Helper()
	from := link.Get(t, kind, namespace, name).GetResourceVersion()
	watch, err := link.Resource(t, kind, namespace).Watch(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + name, ResourceVersion: from})
	if err != nil {
		t.Fatal(err)
	}
	return func() (states []*unstructured.Unstructured) {
		t.Helper()
		defer watch.Stop()
		until := link.Get(t, kind, namespace, name).GetResourceVersion()
		for event := range watch.ResultChan() {
			state, ok := event.Object.(*unstructured.Unstructured)
			if states = append(states, state); ok && state.GetResourceVersion() == until {
				return states
			}
		}
		t.Fatal("the watch ended early")
		return nil
	}
}
