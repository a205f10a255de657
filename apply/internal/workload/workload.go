// Package workload knows how the built-in controllers find their pods.
package workload

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"fairway.dev/fairway/apply/internal/kube"
	"fairway.dev/fairway/manifest"
)

// The resources around a workload.
var (
	Pods        = corev1.SchemeGroupVersion.WithResource("pods")
	Services    = corev1.SchemeGroupVersion.WithResource("services")
	Claims      = corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims")
	ReplicaSets = appsv1.SchemeGroupVersion.WithResource("replicasets")
	Revisions   = appsv1.SchemeGroupVersion.WithResource("controllerrevisions")
)

// TemplateGenerationLabel is on a DaemonSet's pods, and counts the changes of its template.
const TemplateGenerationLabel = "pod-template-generation"

// Selector gives the spec.selector of a workload, Service or disruption budget.
func Selector(obj *unstructured.Unstructured) labels.Selector {
	if obj.GroupVersionKind().Group == "" {
		set, _, _ := unstructured.NestedStringMap(obj.Object, "spec", "selector")
		if len(set) == 0 {
			return labels.Nothing()
		}
		return labels.SelectorFromValidatedSet(set)
	}
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "spec", "selector")
	return ParseSelector(value)
}

// ParseSelector reads a label selector. One that is absent or malformed selects nothing.
func ParseSelector(value any) labels.Selector {
	fields, ok := value.(map[string]any)
	var spec metav1.LabelSelector
	if !ok || runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &spec) != nil {
		return labels.Nothing()
	}
	selector, err := metav1.LabelSelectorAsSelector(&spec)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// PodLabels gives the labels of the workload's pod template.
func PodLabels(obj *unstructured.Unstructured) labels.Set {
	set, _, _ := unstructured.NestedStringMap(obj.Object, "spec", "template", "metadata", "labels")
	return set
}

// RestartedAtAnnotation is changed on a pod template to roll its pods. It is not
// kubectl's, which exported manifests often carry and an apply would set back.
const RestartedAtAnnotation = "fairway.dev/restarted-at"

// Ref addresses a Deployment, StatefulSet or DaemonSet.
func Ref(id manifest.ID) kube.Ref {
	return kube.Ref{Resource: appsv1.SchemeGroupVersion.WithResource(strings.ToLower(id.Kind) + "s"), Namespace: id.Namespace, Name: id.Name}
}

// Stub returns an object with only obj's kind and name, to apply a few fields with.
func Stub(obj *unstructured.Unstructured) *unstructured.Unstructured {
	stub := &unstructured.Unstructured{}
	stub.SetGroupVersionKind(obj.GroupVersionKind())
	stub.SetNamespace(obj.GetNamespace())
	stub.SetName(obj.GetName())
	return stub
}

// SetField sets a field. Unlike unstructured.SetNestedField it passes through
// the nulls that charts leave behind, such as an empty "annotations:".
func SetField(obj *unstructured.Unstructured, value any, path ...string) {
	fields := obj.Object
	for _, key := range path[:len(path)-1] {
		next, ok := fields[key].(map[string]any)
		if !ok {
			next = map[string]any{}
			fields[key] = next
		}
		fields = next
	}
	fields[path[len(path)-1]] = value
}
