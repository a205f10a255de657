package render

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fairway.dev/fairway/manifest"
)

// A Takeover describes the Helm release that a new set succeeds.
type Takeover struct {
	Namespace, Name string
	// Revision is Helm's last. Secrets is how many of them its record has.
	Revision, Secrets int
	// Kept lists the generated fields that keep the values that Helm gave them.
	Kept []string
	// Left lists the release's objects that the chart no longer renders.
	Left []manifest.ID
}

// Advice says what remains of Helm, and how to remove it safely. It is empty for a nil Takeover.
func (t *Takeover) Advice() string {
	if t == nil {
		return ""
	}
	var b strings.Builder
	fmt.Fprintf(&b, "Took over Helm release %s/%s at its revision %d.\n", t.Namespace, t.Name, t.Revision)
	if len(t.Kept) > 0 {
		fmt.Fprintf(&b, "These generated fields keep Helm's values:\n  %s\n", strings.Join(t.Kept, "\n  "))
	}
	if len(t.Left) > 0 {
		b.WriteString("These objects of the release are not in the set, and were left as they are:\n")
		for _, id := range t.Left {
			fmt.Fprintf(&b, "  %s\n", id)
		}
	}
	fmt.Fprintf(&b, "Helm's own record remains (Secrets sh.helm.release.v1.%s.v*, %d in all), so helm list still shows it.\n", t.Name, t.Secrets)
	b.WriteString("Do not run helm uninstall: it can delete the objects. To remove only the record:\n")
	fmt.Fprintf(&b, "  kubectl delete secret -n %s -l %s\n", t.Namespace, helmSelector(t.Name))
	return b.String()
}

func helmSelector(name string) string { return "owner=helm,name=" + name }

// A helmRelease is Helm's record of a release. Its revision is 0 when there is none.
type helmRelease struct {
	namespace, name   string
	revision, secrets int
	// encoded is the revision that runs.
	encoded []byte
}

func (c *cluster) helmRelease(ctx context.Context, namespace, name string) (helmRelease, error) {
	none := helmRelease{}
	if c.client == nil {
		return none, nil
	}
	list, err := c.secretsOf(namespace).List(ctx, metav1.ListOptions{LabelSelector: helmSelector(name)})
	if apierrors.IsForbidden(err) { // nor could Helm have run under this identity
		return none, nil
	} else if err != nil {
		return none, clusterFault("look for a Helm release named "+name, err)
	}
	r := helmRelease{namespace: namespace, name: name, secrets: len(list.Items)}
	var lastStatus string
	var deployed int
	for _, secret := range list.Items {
		revision, _ := strconv.Atoi(secret.GetLabels()["version"]) // 0 is passed over
		status := secret.GetLabels()["status"]
		if status == "deployed" && revision > deployed || deployed == 0 && revision > r.revision {
			r.encoded, _ = secretKey(&secret, "release")
		}
		if status == "deployed" {
			deployed = max(deployed, revision)
		}
		if revision > r.revision {
			r.revision, lastStatus = revision, status
		}
	}
	if lastStatus == "uninstalled" {
		return none, nil
	}
	return r, nil
}

// objects returns what Helm installed, and its hooks.
func (r helmRelease) objects() (installed, hooks []manifest.Object, err error) {
	var stored struct {
		Manifest string
		Hooks    []struct{ Manifest string }
	}
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(r.encoded)))
	if err != nil {
		return nil, nil, err
	}
	if err := json.NewDecoder(io.LimitReader(unzipped, maxRenderedSize)).Decode(&stored); err != nil {
		return nil, nil, err
	}
	for _, hook := range stored.Hooks {
		objects, _ := manifest.ParseLenient("hook", []byte(hook.Manifest+"\n")) // Helm checks only the hooks that it runs
		hooks = append(hooks, objects...)
	}
	installed, err = manifest.ParseLenient("manifest", []byte(stored.Manifest))
	return installed, hooks, err
}

// takeOver gives the generated fields of objects the values that Helm gave
// them, so that no password changes and no pod restarts. A field is generated
// if it differs in again, a second render of the same inputs.
func (r helmRelease) takeOver(objects, again []manifest.Object) (*Takeover, error) {
	installed, hooks, err := r.objects()
	if err != nil {
		return nil, fmt.Errorf("cannot read the record of Helm release %s/%s: %w; if the release is gone, delete the Secrets labelled %s",
			r.namespace, r.name, err, helmSelector(r.name))
	}
	t := &Takeover{Namespace: r.namespace, Name: r.name, Revision: r.revision, Secrets: r.secrets}
	first, second, helms := r.byID(objects), r.byID(again), r.byID(slices.Concat(hooks, installed))
	for _, o := range objects {
		if id := r.idOf(o); second[id] != nil && helms[id] != nil {
			keepGenerated(o.Object, second[id], helms[id], "", func(field string) {
				t.Kept = append(t.Kept, o.ID().String()+": "+strings.TrimPrefix(field, "."))
			})
		}
	}
	for _, o := range installed {
		if first[r.idOf(o)] == nil {
			t.Left = append(t.Left, o.ID())
		}
	}
	return t, nil
}

func (r helmRelease) idOf(o manifest.Object) manifest.ID {
	id := o.ID()
	if id.Namespace == r.namespace {
		id.Namespace = ""
	}
	return id
}

func (r helmRelease) byID(objects []manifest.Object) map[manifest.ID]map[string]any {
	index := make(map[manifest.ID]map[string]any, len(objects))
	for _, o := range objects {
		index[r.idOf(o)] = o.Object
	}
	return index
}

// keepGenerated returns first, with Helm's value in each leaf where first and second differ.
func keepGenerated(first, second, helms any, field string, kept func(field string)) any {
	if helms == nil || reflect.DeepEqual(first, second) {
		return first
	}
	switch first := first.(type) {
	case map[string]any:
		second, _ := second.(map[string]any)
		helms, _ := helms.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(first)) {
			first[key] = keepGenerated(first[key], second[key], helms[key], field+"."+key, kept)
		}
		return first
	case []any:
		second, _ := second.([]any)
		helms, _ := helms.([]any)
		for i := range min(len(first), len(second)) {
			first[i] = keepGenerated(first[i], second[i], counterpart(first[i], i, helms), fmt.Sprintf("%s[%d]", field, i), kept)
		}
		return first
	}
	kept(field)
	return helms
}

// counterpart finds the item of another list that has the same name or, if it has no name, the same index.
func counterpart(item any, index int, others []any) any {
	nameOf := func(item any) string {
		fields, _ := item.(map[string]any)
		name, _ := fields["name"].(string)
		return name
	}
	if name := nameOf(item); name != "" {
		index = slices.IndexFunc(others, func(other any) bool { return nameOf(other) == name })
	}
	if index < 0 || index >= len(others) {
		return nil
	}
	return others[index]
}
