package plan

import (
	"maps"
	"reflect"
	"slices"

	"github.com/aymanbagabas/go-udiff"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"fairway.dev/fairway/apply/internal/fields"
	"fairway.dev/fairway/apply/internal/kinds"
	"fairway.dev/fairway/apply/internal/record"
	"fairway.dev/fairway/apply/internal/redact"
	"fairway.dev/fairway/manifest"
)

// Sides returns the item before and after the run. Without a dry run to show the
// defaults, it compares what was wanted last time, if known, with what is wanted now.
func (it *Item) Sides(previous *unstructured.Unstructured) (before, after *unstructured.Unstructured) {
	switch {
	case it.Live == nil:
		return nil, it.Desired.Unstructured
	case it.After != nil:
		return it.Live, it.After
	case previous != nil && it.Entry.Hash != it.Hash:
		return previous, it.Desired.Unstructured
	}
	return it.Live, it.Desired.Unstructured
}

// Restarts returns the fields whose change will roll the item's pods.
func (it *Item) Restarts(previous *unstructured.Unstructured) []string {
	if !it.Writes() || it.Live == nil || it.Hook != nil || !kinds.IsWorkload(it.ID) || kinds.Is(it.ID, kinds.Job, kinds.CronJob) ||
		kinds.Field(it.Live.Object, "spec", "replicas") == int64(0) {
		return nil
	}
	if it.Action == Replace || it.StopsPods {
		return append([]string{}, it.Immutable...)
	}
	before, after := it.Sides(previous)
	switch {
	case kinds.Is(it.ID, kinds.ReplicaSet, kinds.ReplicationController):
		return nil // their pods stay as they are
	case kinds.Is(it.ID, kinds.Pod):
		return fields.Differences("spec.containers", kinds.Field(before.Object, "spec", "containers"), kinds.Field(after.Object, "spec", "containers"))
	case it.After == nil && before == it.Live:
		if fields.Within(kinds.Template(after), kinds.Template(before)) && !slices.Contains(it.Immutable, "spec.selector") {
			return nil
		}
		return []string{"spec.template"}
	}
	return fields.Differences("spec.template", kinds.Template(before), kinds.Template(after))
}

// Unmarked returns an object's content without what Fairway and kubectl note on it.
func Unmarked(u *unstructured.Unstructured) map[string]any {
	content := fields.Content(u)
	metadata := kinds.Map(content, "metadata")
	for field, keys := range map[string][]string{
		"labels":      {record.PartOfLabel},
		"annotations": {record.SetsAnnotation, record.LeftByAnnotation, lastApplied},
	} {
		values := maps.Clone(kinds.Map(metadata, field))
		maps.DeleteFunc(values, func(key string, _ any) bool { return slices.Contains(keys, key) })
		if len(values) == 0 {
			delete(metadata, field)
		} else {
			metadata[field] = values
		}
	}
	return content
}

// Diff returns the hunks of a unified diff between two objects, either of which may be nil.
func Diff(id manifest.ID, before, after *unstructured.Unstructured) string {
	old, current := Unmarked(before), Unmarked(after)
	if kinds.Is(id, kinds.Secret) {
		old, current = maskData(old, nil), maskData(current, old)
	} else {
		old, current = maskCopies(before, old, nil), maskCopies(after, current, old)
	}
	text := func(content map[string]any) string {
		if content == nil {
			return ""
		}
		encoded, _ := yaml.Marshal(content) // it was decoded from JSON
		return string(encoded)
	}
	diff := udiff.Unified("", "", text(old), text(current))
	return diff[min(len("--- \n+++ \n"), len(diff)):]
}

const maskChanged = "(hidden, changed)"

// maskCopies hides what u's mutations have copied from Secrets into its content. Those values
// may be short, or long gone from their Secret, so they are found by their place.
func maskCopies(u *unstructured.Unstructured, content, earlier map[string]any) map[string]any {
	if u == nil || u.GetUID() == "" { // a manifest holds only placeholders
		return content
	}
	mutations, _ := parseMutations(u.GetAnnotations()[mutationKey])
	masked := runtime.DeepCopyJSON(content)
	for _, m := range mutations {
		if now := m.To.Get(content); kinds.Is(m.Source, kinds.Secret) && len(now) > 0 {
			mask := redact.Mask
			if was := m.To.Get(earlier); len(was) > 0 && !reflect.DeepEqual(was, now) {
				mask = maskChanged
			}
			_, _ = m.To.Set(masked, mask) // text can always be set
		}
	}
	return masked
}

// maskData hides a Secret's values, and says which differ from those in earlier.
func maskData(secret, earlier map[string]any) map[string]any {
	if secret == nil {
		return nil
	}
	secret = runtime.DeepCopyJSON(secret)
	for _, field := range []string{"data", "stringData"} { // a migration's patch may add the second
		data := kinds.Map(secret, field)
		for key, value := range data {
			data[key] = redact.Mask
			if was := kinds.Field(earlier, field, key); was != nil && !reflect.DeepEqual(was, value) {
				data[key] = maskChanged
			}
		}
	}
	return secret
}

// Edits returns how the live object differs from the desired one. It needs the item to have been through preflight.
func (it *Item) Edits() []fields.Edit {
	if it.Live == nil || it.CreateOnly {
		return nil
	}
	managers := it.managers(it.Live)
	var edits []fields.Edit
	switch {
	case it.Refused && it.After == nil:
		// There is no dry run to tell a change from a default, so only what contradicts the manifest counts.
		for _, path := range fields.Contradictions("", it.Body().Object, it.Live.Object) {
			edits = append(edits, fields.Edit{Field: path})
		}
	case it.Claim == Share:
		return []fields.Edit{{Field: "metadata.annotations." + record.SetsAnnotation}} // another set has put it back without this one
	case len(it.Sets) > 1 && it.After != nil && fields.Overwrites(it.Live, it.After):
		return nil // another set has updated it, and it is that one's to repair
	}
	if it.After != nil && it.Writes() && !it.Quiet {
		if edits = managers.TakenBack(fields.ManagersOf(it.After)); len(edits) == 0 && len(it.Sets) == 1 {
			for _, path := range fields.Differences("", fields.Content(it.Live), fields.Content(it.After)) {
				edits = append(edits, fields.Edit{Field: path})
			}
		}
	}
	for _, path := range it.Immutable {
		edits = append(edits, fields.Edit{Field: path})
	}
	if kinds.Is(it.ID, kinds.Namespace) && it.Entry.Adopted {
		return edits // whoever created it has a say in it too
	}
	for _, edit := range managers.AddedByHand() {
		if !slices.Contains(edits, edit) { // a field of ours that a person has changed is theirs alone by now
			edits = append(edits, edit)
		}
	}
	if len(it.Sets) > 1 {
		// What another set has written into a shared object is its right.
		edits = slices.DeleteFunc(edits, func(e fields.Edit) bool { return e.Manager == "" })
	}
	return edits
}
