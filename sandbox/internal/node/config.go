package node

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	configMap = "ConfigMap"
	secret    = "Secret"
)

// A need is a ConfigMap or Secret that a pod refers to.
type need struct {
	kind, name string
	keys       []corev1.KeyToPath
	optional   *bool
}

// unmet returns the first key that is lacking, or the error from reading the object.
func (k *kubelet) unmet(ctx context.Context, namespace string, n need) (key string, err error) {
	if n.optional != nil && *n.optional {
		return "", nil
	}
	var has sets.Set[string]
	if n.kind == secret {
		s, err := k.client.CoreV1().Secrets(namespace).Get(ctx, n.name, metav1.GetOptions{})
		if err != nil {
			return "", notFound(err, n)
		}
		has = sets.KeySet(s.Data)
	} else {
		c, err := k.client.CoreV1().ConfigMaps(namespace).Get(ctx, n.name, metav1.GetOptions{})
		if err != nil {
			return "", notFound(err, n)
		}
		has = sets.KeySet(c.Data).Union(sets.KeySet(c.BinaryData))
	}
	for _, item := range n.keys {
		if !has.Has(item.Key) {
			return item.Key, nil
		}
	}
	return "", nil
}

// notFound words a missing object as a kubelet does, in the singular.
func notFound(err error, n need) error {
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%s %q not found", strings.ToLower(n.kind), n.name)
	}
	return err
}

// mountFault says why the pod's volumes cannot be set up, if they cannot.
func (k *kubelet) mountFault(ctx context.Context, pod *corev1.Pod) string {
	for _, v := range pod.Spec.Volumes {
		for _, n := range volumeNeeds(v) {
			key, err := k.unmet(ctx, pod.Namespace, n)
			switch {
			case key != "" && n.kind == secret:
				err = fmt.Errorf("references non-existent secret key: %s", key)
			case key != "":
				err = fmt.Errorf("configmap references non-existent config key: %s", key)
			}
			if err != nil {
				return fmt.Sprintf("MountVolume.SetUp failed for volume %q : %v", v.Name, err)
			}
		}
	}
	return ""
}

func volumeNeeds(v corev1.Volume) (needs []need) {
	switch {
	case v.ConfigMap != nil:
		return []need{{configMap, v.ConfigMap.Name, v.ConfigMap.Items, v.ConfigMap.Optional}}
	case v.Secret != nil:
		return []need{{secret, v.Secret.SecretName, v.Secret.Items, v.Secret.Optional}}
	case v.Projected == nil, strings.HasPrefix(v.Name, "kube-api-access-"): // every pod has that one
		return nil
	}
	for _, source := range v.Projected.Sources {
		if c := source.ConfigMap; c != nil {
			needs = append(needs, need{configMap, c.Name, c.Items, c.Optional})
		}
		if s := source.Secret; s != nil {
			needs = append(needs, need{secret, s.Name, s.Items, s.Optional})
		}
	}
	return needs
}

// configFault says why the container's environment cannot be made, if it cannot.
func (k *kubelet) configFault(ctx context.Context, namespace string, c corev1.Container) string {
	for _, n := range environmentNeeds(c) {
		key, err := k.unmet(ctx, namespace, n)
		if err != nil {
			return err.Error()
		}
		if key != "" {
			return fmt.Sprintf("couldn't find key %s in %s %s/%s", key, n.kind, namespace, n.name)
		}
	}
	return ""
}

func environmentNeeds(c corev1.Container) (needs []need) {
	for _, from := range c.EnvFrom {
		if ref := from.ConfigMapRef; ref != nil {
			needs = append(needs, need{configMap, ref.Name, nil, ref.Optional})
		}
		if ref := from.SecretRef; ref != nil {
			needs = append(needs, need{secret, ref.Name, nil, ref.Optional})
		}
	}
	for _, env := range c.Env {
		if env.ValueFrom == nil {
			continue
		}
		if ref := env.ValueFrom.ConfigMapKeyRef; ref != nil {
			needs = append(needs, need{configMap, ref.Name, []corev1.KeyToPath{{Key: ref.Key}}, ref.Optional})
		}
		if ref := env.ValueFrom.SecretKeyRef; ref != nil {
			needs = append(needs, need{secret, ref.Name, []corev1.KeyToPath{{Key: ref.Key}}, ref.Optional})
		}
	}
	return needs
}
