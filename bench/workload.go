package main

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A kind says how to write one of the benchmark's objects. Each revision changes a label, and what content the kind has.
type kind struct {
	group, name string
	body        func(name string, revision int) string
}

func (k kind) resource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.group, Version: "v1", Resource: strings.ToLower(k.name) + "s"}
}

var (
	account   = kind{name: "ServiceAccount", body: func(string, int) string { return "" }}
	configMap = kind{name: "ConfigMap", body: func(name string, revision int) string {
		return "data:\n  settings: x" + noise(name, revision, 1023)
	}}
	smallConfigMap = kind{name: "ConfigMap", body: func(name string, revision int) string {
		return "data:\n  settings: x" + noise(name, revision, 63)
	}}
	secret = kind{name: "Secret", body: func(name string, revision int) string {
		return "data:\n  password: " + base64.StdEncoding.EncodeToString([]byte(noise("password of "+name, revision, 32)))
	}}
	service = kind{name: "Service", body: func(name string, _ int) string {
		return "spec:\n  clusterIP: None\n  selector: {app: " + name + "}\n  ports: [{name: http, port: 80, protocol: TCP}]"
	}}
	deployment = kind{group: "apps", name: "Deployment", body: func(name string, revision int) string {
		return fmt.Sprintf(`spec:
  replicas: 0
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      containers: [{name: app, image: "registry.example/app:%[2]d"}]`, name, revision)
	}}

	setKinds   = []kind{account, configMap, secret, service, deployment}
	fleetKinds = []kind{configMap, secret, service, deployment}
)

// noise returns text that does not compress away.
func noise(name string, revision, size int) string {
	var text []byte
	for len(text) < size {
		text = fmt.Appendf(text, "%x", sha256.Sum256(fmt.Append(nil, name, revision, len(text))))
	}
	return string(text[:size])
}

// A workload is the objects that one tool is given. Its name is their label, and unique in the run.
type workload struct {
	name  string
	kinds []kind
	// each is how many objects of a kind one namespace has.
	each int
}

func (b *bench) newWorkload(owner string, kinds []kind, each int) workload {
	b.runs++
	return workload{fmt.Sprintf("%s-%d", owner, b.runs), kinds, each}
}

// yaml returns the objects for each of the namespaces. An empty one leaves the choice to the tool.
func (w workload) yaml(revision int, namespaces ...string) string {
	var documents []string
	for _, namespace := range namespaces {
		if namespace != "" {
			namespace = "\n  namespace: " + namespace
		}
		for _, k := range w.kinds {
			for i := range w.each {
				name := fmt.Sprint("app-", i)
				documents = append(documents, fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata:\n  name: %s%s\n  labels: {run: %s, revision: v%d}\n%s",
					k.resource().GroupVersion(), k.name, name, namespace, w.name, revision, k.body(name, revision)))
			}
		}
	}
	return strings.Join(documents, "\n---\n") + "\n"
}

func (b *bench) writeFile(name, text string) (path string, err error) {
	path = filepath.Join(b.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return path, os.WriteFile(path, []byte(text), 0o600)
}

func createNamespaces(ctx context.Context, l *link, names ...string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, name := range names {
		group.Go(func() error {
			namespace := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace"}}
			namespace.SetName(name)
			_, err := l.judge.Resource(kind{name: "Namespace"}.resource()).Create(ctx, namespace, metav1.CreateOptions{})
			return err
		})
	}
	return group.Wait()
}

// confirm checks that the cluster has just the workload's objects, all at the revision.
// It then waits until the controllers have seen them.
func (w workload) confirm(ctx context.Context, l *link, revision int, namespaces ...string) error {
	scope := metav1.NamespaceAll
	if len(namespaces) == 1 {
		scope = namespaces[0]
	}
	list := func(k kind) (*unstructured.UnstructuredList, error) {
		return l.judge.Resource(k.resource()).Namespace(scope).List(ctx, metav1.ListOptions{LabelSelector: "run=" + w.name})
	}
	for _, k := range w.kinds {
		found, err := list(k)
		if err != nil {
			return err
		}
		if want := w.each * len(namespaces); len(found.Items) != want {
			return fmt.Errorf("%s: %s has %d of kind %s, want %d", w.name, l.cluster, len(found.Items), k.name, want)
		}
		for _, o := range found.Items {
			if got := o.GetLabels()["revision"]; got != fmt.Sprint("v", revision) {
				return fmt.Errorf("%s: %s %s/%s is at %s, want v%d", w.name, k.name, o.GetNamespace(), o.GetName(), got, revision)
			}
		}
	}
	return eventually(ctx, 5*time.Minute, 200*time.Millisecond, func() error {
		found, err := list(deployment)
		if err != nil {
			return err
		}
		for _, o := range found.Items {
			if seen, _, _ := unstructured.NestedInt64(o.Object, "status", "observedGeneration"); seen != o.GetGeneration() {
				return fmt.Errorf("the controller has not seen Deployment %s/%s", o.GetNamespace(), o.GetName())
			}
		}
		return nil
	})
}
