package handover

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"fairway.dev/fairway/apply/internal/kube"
	"fairway.dev/fairway/apply/internal/workload"
)

// A ReplicaSet's selector is as immutable as its Deployment's, so it is handed
// over too. The new Deployment then finds old pods under an old ReplicaSet, and
// rolls them within its own surge and availability.

// startedWith is on the template of a ReplicaSet whose pods were relabelled, and
// holds the labels that they started with. It makes the template differ from
// the Deployment's, as labels can decide what is injected into a pod. An undo
// removes it, and so restarts nothing.
const startedWith = "fairway.dev/started-with-labels"

const hashLabel = appsv1.DefaultDeploymentUniqueLabelKey

func replicas(set *unstructured.Unstructured) int64 {
	n, _, _ := unstructured.NestedInt64(set.Object, "spec", "replicas")
	return n
}

// noteReplicaSets adds the orphaned ReplicaSets that have pods to the entry, which is saved before they are deleted.
func (r *run) noteReplicaSets(ctx context.Context) error {
	if r.To.GetKind() != "Deployment" {
		return nil
	}
	sets, err := r.orphans(ctx, workload.ReplicaSets)
	if err != nil {
		return err
	}
	noted := slices.Clone(r.ReplicaSets)
	for _, live := range sets {
		noted = slices.DeleteFunc(noted, func(set *unstructured.Unstructured) bool { return set.GetName() == live.GetName() })
		if replicas(live) > 0 {
			noted = append(noted, fitToCreate(live))
		}
	}
	r.ReplicaSets = noted
	return nil
}

func (r *run) orphanReplicaSets(ctx context.Context) error {
	sets, err := r.orphans(ctx, workload.ReplicaSets)
	if err != nil {
		return err
	}
	return each(ctx, sets, func(ctx context.Context, set *unstructured.Unstructured) error {
		ref := r.sibling(workload.ReplicaSets, set.GetName())
		if replicas(set) == 0 {
			return r.remove(ctx, ref, set)
		}
		return r.orphan(ctx, ref, set)
	})
}

func (r *run) createReplicaSets(ctx context.Context) error {
	return each(ctx, r.ReplicaSets, func(ctx context.Context, old *unstructured.Unstructured) error {
		ref := r.sibling(workload.ReplicaSets, old.GetName())
		if _, err := r.client.Create(ctx, ref, r.relabelled(old), kube.Write{Manager: manager}); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
		// A Deployment scales down first what does not count as available.
		return r.await(ctx, ref, "adopt its pods", func(set *unstructured.Unstructured) bool {
			if set == nil {
				return true
			}
			observed, _, _ := unstructured.NestedInt64(set.Object, "status", "observedGeneration")
			return observed > 0
		})
	})
}

func (e Entry) relabelled(old *unstructured.Unstructured) *unstructured.Unstructured {
	set, before := old.DeepCopy(), workload.PodLabels(old)
	after := e.relabel(before)
	set.SetLabels(e.relabel(old.GetLabels()))
	workload.SetField(set, mapPatch(nil, after), "spec", "template", "metadata", "labels")

	selector, _, _ := unstructured.NestedMap(e.To.Object, "spec", "selector")
	workload.SetField(set, selector, "spec", "selector")
	if hash, ok := before[hashLabel]; ok {
		workload.SetField(set, hash, "spec", "selector", "matchLabels", hashLabel)
	}

	mark := []string{"spec", "template", "metadata", "annotations", startedWith}
	original, marked, _ := unstructured.NestedString(set.Object, mark...)
	if !marked {
		original = labels.FormatLabels(before)
	}
	if original == labels.FormatLabels(after) {
		unstructured.RemoveNestedField(set.Object, mark...)
	} else {
		workload.SetField(set, original, mark...)
	}
	return set
}
