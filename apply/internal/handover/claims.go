package handover

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"fairway.dev/fairway/apply/internal/kinds"
	"fairway.dev/fairway/apply/internal/kube"
	"fairway.dev/fairway/apply/internal/workload"
)

const claimTemplatesField = "spec.volumeClaimTemplates"

// claimTemplates gives a StatefulSet's claim templates by name.
func claimTemplates(set *unstructured.Unstructured) map[string]corev1.PersistentVolumeClaim {
	templates := map[string]corev1.PersistentVolumeClaim{}
	for _, fields := range kinds.Maps(set.Object, "spec", "volumeClaimTemplates") {
		// One that is malformed is refused when the replacement is proved.
		if template, err := claimFrom(fields); err == nil {
			templates[template.Name] = template
		}
	}
	return templates
}

func claimFrom(fields map[string]any) (claim corev1.PersistentVolumeClaim, err error) {
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &claim)
	if claim.Spec.VolumeMode == nil {
		claim.Spec.VolumeMode = new(corev1.PersistentVolumeFilesystem)
	}
	return claim, err
}

// planStatefulSet sorts the changes into those that running pods and existing claims can take, and the rest.
func (p *Proposal) planStatefulSet(goingBack bool) (effects []string) {
	e := &p.Entry
	if kinds.Text(e.From.Object, "spec", "serviceName") != kinds.Text(e.To.Object, "spec", "serviceName") {
		e.StopPods = true
		p.object("spec.serviceName", true, "a pod cannot change its DNS name, so all pods would have to be stopped")
	}
	before, after := claimTemplates(e.From), claimTemplates(e.To)
	names := slices.Sorted(maps.Keys(after))
	if !slices.Equal(slices.Sorted(maps.Keys(before)), names) {
		e.StopPods = true
		p.object(claimTemplatesField, true, "a pod cannot change its claims, so all pods would have to be stopped, and a new claim starts empty")
	}
	for _, name := range names {
		old, existed := before[name]
		if !existed {
			continue
		}
		now := after[name]
		oldSize, size := old.Spec.Resources.Requests.Storage(), now.Spec.Resources.Requests.Storage()
		switch order := size.Cmp(*oldSize); {
		case order < 0 && !goingBack:
			p.object(claimTemplatesField, false, "claim %s cannot shrink from %s to %s; keep it at %[2]s or more", name, oldSize, size)
		case order > 0:
			effects = append(effects, fmt.Sprintf("its %s claims grow from %s to %s, which cannot be undone", name, oldSize, size))
		}
		old.Spec.Resources.Requests, now.Spec.Resources.Requests = nil, nil
		if !equality.Semantic.DeepEqual(old.Spec, now.Spec) {
			p.object(claimTemplatesField, false, "the existing %s claims would not take this change: only their size, labels and annotations can; "+
				"give the template a new name to start with new claims", name)
		}
	}
	return effects
}

// Remains says what a handover back to smaller claim templates has left as it was.
func (e Entry) Remains() (remains []string) {
	before, after := claimTemplates(e.From), claimTemplates(e.To)
	for _, name := range slices.Sorted(maps.Keys(after)) {
		old, now := before[name].Spec.Resources.Requests, after[name].Spec.Resources.Requests
		if now.Storage().Cmp(*old.Storage()) < 0 {
			remains = append(remains, fmt.Sprintf("those of its %s claims that have grown stay at %s, since a claim cannot shrink", name, old.Storage()))
		}
	}
	return remains
}

// Claims gives the existing claims of a StatefulSet's templates, those of pods that were scaled away too.
func Claims(ctx context.Context, c *kube.Client, set *unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	templates := claimTemplates(set)
	if len(templates) == 0 {
		return nil, nil
	}
	claims, err := c.List(ctx, kube.Ref{Resource: workload.Claims, Namespace: set.GetNamespace()}, "")
	return slices.DeleteFunc(claims, func(claim *unstructured.Unstructured) bool {
		_, ours := templates[templateOf(claim, set)]
		return !ours || claim.GetDeletionTimestamp() != nil
	}), err
}

// templateOf reads a claim's name, which is TEMPLATE-STATEFULSET-ORDINAL.
func templateOf(claim, set *unstructured.Unstructured) string {
	template, ok := strings.CutSuffix(withoutOrdinal(claim.GetName()), "-"+set.GetName())
	if !ok {
		return ""
	}
	return template
}

func withoutOrdinal(name string) string {
	at := strings.LastIndex(name, "-")
	if _, err := strconv.ParseUint(name[at+1:], 10, 32); at < 0 || err != nil {
		return ""
	}
	return name[:at]
}

// updateClaims does to the existing claims what the change of their template means. The controller never does.
func (e Entry) updateClaims(ctx context.Context, c *kube.Client, w kube.Write) error {
	before, after := claimTemplates(e.From), claimTemplates(e.To)
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	claims, err := Claims(ctx, c, e.To)
	if err != nil {
		return err
	}
	return each(ctx, claims, func(ctx context.Context, live *unstructured.Unstructured) error {
		claim, err := claimFrom(live.Object)
		if err != nil {
			return err
		}
		old, now := before[templateOf(live, e.To)], after[templateOf(live, e.To)]
		patch := map[string]any{}
		if !maps.Equal(old.Labels, now.Labels) || !maps.Equal(old.Annotations, now.Annotations) {
			patch["metadata"] = map[string]any{"labels": mapPatch(old.Labels, now.Labels), "annotations": mapPatch(old.Annotations, now.Annotations)}
		}
		if size := now.Spec.Resources.Requests.Storage(); size.Cmp(*claim.Spec.Resources.Requests.Storage()) > 0 {
			patch["spec"] = map[string]any{"resources": map[string]any{"requests": map[string]any{"storage": size.String()}}}
		}
		if len(patch) == 0 {
			return nil
		}
		if _, err := c.Merge(ctx, e.sibling(workload.Claims, claim.Name), patch, w); err != nil {
			return fmt.Errorf("claim %s cannot follow its template: %w", claim.Name, err)
		}
		return nil
	})
}
