package node

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	resourcehelper "k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// The scheduler deals pods out in turn to the nodes that they fit. It judges each pod alone, so
// nodes never fill up.
type scheduler struct {
	client  kubernetes.Interface
	events  record.EventRecorder
	pods    corelisters.PodLister
	nodes   corelisters.NodeLister
	claims  corelisters.PersistentVolumeClaimLister
	classes storagelisters.StorageClassLister
	turn    atomic.Uint64
}

func (s *scheduler) sync(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
	pod, _ := s.pods.Pods(name.Namespace).Get(name.Name)
	if pod == nil || pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil ||
		len(pod.Spec.SchedulingGates) > 0 || pod.Spec.SchedulerName != corev1.DefaultSchedulerName {
		return 0, nil
	}
	again := retryAfter(pod.CreationTimestamp.Time)
	nodes, err := s.nodes.List(labels.Everything())
	if err != nil {
		return 0, err
	}
	unbound, why := s.unboundClaims(pod)
	var fitting []string
	if why == "" {
		fitting, why = fit(pod, nodes)
	}
	if len(fitting) == 0 {
		return again, s.refuse(ctx, pod, fmt.Sprintf("0/%d nodes are available: %s.", len(nodes), why))
	}
	node := fitting[s.turn.Add(1)%uint64(len(fitting))]
	if len(unbound) > 0 {
		return again, s.provisionOn(ctx, node, unbound)
	}
	return 0, s.client.CoreV1().Pods(pod.Namespace).Bind(ctx, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: node},
	}, metav1.CreateOptions{})
}

// unboundClaims returns the pod's claims that wait for their first consumer, or why its claims
// rule out every node.
func (s *scheduler) unboundClaims(pod *corev1.Pod) (waiting []*corev1.PersistentVolumeClaim, why string) {
	for _, v := range pod.Spec.Volumes {
		if v.PersistentVolumeClaim == nil {
			continue
		}
		claim, err := s.claims.PersistentVolumeClaims(pod.Namespace).Get(v.PersistentVolumeClaim.ClaimName)
		switch {
		case err != nil:
			return nil, err.Error()
		case claim.DeletionTimestamp != nil:
			return nil, fmt.Sprintf("persistentvolumeclaim %q is being deleted", claim.Name)
		case claim.Status.Phase == corev1.ClaimBound:
			continue
		}
		class, err := s.classes.Get(volume.GetPersistentVolumeClaimClass(claim))
		if err != nil || *class.VolumeBindingMode == storagev1.VolumeBindingImmediate {
			return nil, "pod has unbound immediate PersistentVolumeClaims"
		}
		waiting = append(waiting, claim)
	}
	return waiting, ""
}

func (s *scheduler) provisionOn(ctx context.Context, node string, claims []*corev1.PersistentVolumeClaim) error {
	for _, claim := range claims {
		if metav1.HasAnnotation(claim.ObjectMeta, volume.AnnSelectedNode) {
			continue
		}
		claim = claim.DeepCopy()
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnSelectedNode, node)
		if _, err := s.client.CoreV1().PersistentVolumeClaims(claim.Namespace).Update(ctx, claim, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// fit returns the nodes that can take the pod, and what is wrong with the others.
func fit(pod *corev1.Pod, nodes []*corev1.Node) (fitting []string, why string) {
	counts := map[string]int{}
	for _, node := range nodes {
		reasons := misfits(pod, node)
		if len(reasons) == 0 {
			fitting = append(fitting, node.Name)
		}
		for _, reason := range reasons {
			counts[reason]++
		}
	}
	var parts []string
	for reason, n := range counts {
		parts = append(parts, fmt.Sprintf("%d %s", n, reason))
	}
	slices.Sort(fitting)
	slices.Sort(parts)
	return fitting, strings.Join(parts, ", ")
}

func misfits(pod *corev1.Pod, node *corev1.Node) (reasons []string) {
	if node.Spec.Unschedulable {
		return []string{"node(s) were unschedulable"}
	}
	binding := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	if _, found := scheduling.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations, binding, false); found {
		return []string{"node(s) had untolerated taint(s)"}
	}
	if matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node); !matches {
		return []string{"node(s) didn't match Pod's node affinity/selector"}
	}
	for name, wanted := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		if wanted.Cmp(node.Status.Allocatable[name]) > 0 {
			reasons = append(reasons, "Insufficient "+string(name))
		}
	}
	return reasons
}

func (s *scheduler) refuse(ctx context.Context, pod *corev1.Pod, message string) error {
	pod = pod.DeepCopy()
	if !podutil.UpdatePodCondition(&pod.Status, &corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: message,
	}) {
		return nil
	}
	if _, err := s.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{}); err != nil {
		return err
	}
	s.events.Event(pod, corev1.EventTypeWarning, "FailedScheduling", message)
	return nil
}
