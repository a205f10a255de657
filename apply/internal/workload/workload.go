// Package workload knows how the built-in controllers find their pods.
package workload

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

// The resources that workloads own.
var (
	Pods        = corev1.SchemeGroupVersion.WithResource("pods")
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
