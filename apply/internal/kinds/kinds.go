// Package kinds names the built-in kinds that the engine treats specially, and
// finds the pods in those that have some.
package kinds

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fairway.dev/fairway/manifest"
)

const (
	rbac      = "rbac.authorization.k8s.io"
	admission = "admissionregistration.k8s.io"
)

// The kinds with rules of their own.
var (
	Namespace             = schema.GroupKind{Kind: "Namespace"}
	ConfigMap             = schema.GroupKind{Kind: "ConfigMap"}
	Secret                = schema.GroupKind{Kind: "Secret"}
	Service               = schema.GroupKind{Kind: "Service"}
	ServiceAccount        = schema.GroupKind{Kind: "ServiceAccount"}
	Pod                   = schema.GroupKind{Kind: "Pod"}
	Claim                 = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	Volume                = schema.GroupKind{Kind: "PersistentVolume"}
	LimitRange            = schema.GroupKind{Kind: "LimitRange"}
	Quota                 = schema.GroupKind{Kind: "ResourceQuota"}
	ReplicationController = schema.GroupKind{Kind: "ReplicationController"}
	Deployment            = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	StatefulSet           = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	DaemonSet             = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	ReplicaSet            = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	Job                   = schema.GroupKind{Group: "batch", Kind: "Job"}
	CronJob               = schema.GroupKind{Group: "batch", Kind: "CronJob"}
	Autoscaler            = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	Role                  = schema.GroupKind{Group: rbac, Kind: "Role"}
	ClusterRole           = schema.GroupKind{Group: rbac, Kind: "ClusterRole"}
	RoleBinding           = schema.GroupKind{Group: rbac, Kind: "RoleBinding"}
	ClusterRoleBinding    = schema.GroupKind{Group: rbac, Kind: "ClusterRoleBinding"}
	CRD                   = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	APIService            = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
	MutatingWebhooks      = schema.GroupKind{Group: admission, Kind: "MutatingWebhookConfiguration"}
	ValidatingWebhooks    = schema.GroupKind{Group: admission, Kind: "ValidatingWebhookConfiguration"}
	PriorityClass         = schema.GroupKind{Group: "scheduling.k8s.io", Kind: "PriorityClass"}
	RuntimeClass          = schema.GroupKind{Group: "node.k8s.io", Kind: "RuntimeClass"}
	StorageClass          = schema.GroupKind{Group: "storage.k8s.io", Kind: "StorageClass"}
	IngressClass          = schema.GroupKind{Group: "networking.k8s.io", Kind: "IngressClass"}
	Migration             = schema.GroupKind{Group: "fairway.dev", Kind: "Migration"}
	Ingress               = schema.GroupKind{Group: "networking.k8s.io", Kind: "Ingress"}
)

// Of returns the group and kind of an ID.
func Of(id manifest.ID) schema.GroupKind { return schema.GroupKind{Group: id.Group, Kind: id.Kind} }

// Is reports whether id is of one of the given kinds.
func Is(id manifest.ID, among ...schema.GroupKind) bool { return slices.Contains(among, Of(id)) }

// Named returns the ID of an object of the given kind.
func Named(kind schema.GroupKind, namespace, name string) manifest.ID {
	return manifest.ID{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: name}
}

// BuiltIn reports whether Kubernetes itself serves the kind's group. Other
// projects use names under k8s.io too, so the suffix alone does not tell.
func BuiltIn(id manifest.ID) bool {
	name, official := strings.CutSuffix(id.Group, ".k8s.io")
	return !strings.Contains(id.Group, ".") || official && slices.Contains([]string{
		"admissionregistration", "apiextensions", "apiregistration", "certificates", "coordination", "discovery", "events",
		"flowcontrol.apiserver", "networking", "node", "rbac.authorization", "resource", "scheduling", "storage",
	}, name)
}

// IsWorkload reports whether the kind runs pods.
func IsWorkload(id manifest.ID) bool { return TemplatePath(id) != nil }

// IsWebhooks reports whether the kind configures admission webhooks.
func IsWebhooks(id manifest.ID) bool { return Is(id, MutatingWebhooks, ValidatingWebhooks) }

// HoldsData reports whether deleting an object of this kind can lose data.
func HoldsData(id manifest.ID) bool { return Is(id, Claim, Volume) }

// Contains reports whether deleting an object of this kind deletes others with it.
func Contains(id manifest.ID) bool { return Is(id, Namespace, CRD) }

// TemplatePath returns where the kind keeps a pod's metadata and spec, or nil.
func TemplatePath(id manifest.ID) []string {
	switch Of(id) {
	case Pod:
		return []string{}
	case Deployment, StatefulSet, DaemonSet, ReplicaSet, ReplicationController, Job:
		return []string{"spec", "template"}
	case CronJob:
		return []string{"spec", "jobTemplate", "spec", "template"}
	}
	return nil
}

// Template returns an object's pod template, not a copy, or nil.
func Template(u *unstructured.Unstructured) map[string]any {
	path := TemplatePath(manifest.IDOf(u))
	if path == nil {
		return nil
	}
	return Map(u.Object, path...)
}

// Field returns the value at a path, not a copy, or nil.
func Field(object map[string]any, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, path...)
	return value
}

// Map returns the mapping at a path, or nil.
func Map(object map[string]any, path ...string) map[string]any {
	m, _ := Field(object, path...).(map[string]any)
	return m
}

// Text returns the string at a path, or "".
func Text(object map[string]any, path ...string) string {
	s, _ := Field(object, path...).(string)
	return s
}

// Maps returns the mappings in the list at a path.
func Maps(object map[string]any, path ...string) []map[string]any {
	list, _ := Field(object, path...).([]any)
	var found []map[string]any
	for _, item := range list {
		if m, ok := item.(map[string]any); ok {
			found = append(found, m)
		}
	}
	return found
}

// Texts returns the strings in the list at a path.
func Texts(object map[string]any, path ...string) []string {
	list, _, _ := unstructured.NestedStringSlice(object, path...)
	return list
}

// Containers returns a pod spec's containers, the init containers first.
func Containers(spec map[string]any) []map[string]any {
	return append(Maps(spec, "initContainers"), Maps(spec, "containers")...)
}

// Uses returns the account, ConfigMaps, Secrets and claims that a workload's pods name.
func Uses(u *unstructured.Unstructured) []manifest.ID {
	spec := Map(Template(u), "spec")
	var used []manifest.ID
	use := func(kind schema.GroupKind, from map[string]any, path ...string) {
		if name := Text(from, path...); name != "" {
			used = append(used, Named(kind, u.GetNamespace(), name))
		}
	}
	use(ServiceAccount, spec, "serviceAccountName")
	for _, secret := range Maps(spec, "imagePullSecrets") {
		use(Secret, secret, "name")
	}
	for _, volume := range Maps(spec, "volumes") {
		use(Secret, volume, "secret", "secretName")
		use(Claim, volume, "persistentVolumeClaim", "claimName")
		for _, source := range append(Maps(volume, "projected", "sources"), volume) {
			use(ConfigMap, source, "configMap", "name")
			use(Secret, source, "secret", "name")
		}
	}
	for _, container := range Containers(spec) {
		for _, env := range Maps(container, "env") {
			use(ConfigMap, env, "valueFrom", "configMapKeyRef", "name")
			use(Secret, env, "valueFrom", "secretKeyRef", "name")
		}
		for _, from := range Maps(container, "envFrom") {
			use(ConfigMap, from, "configMapRef", "name")
			use(Secret, from, "secretRef", "name")
		}
	}
	return used
}
