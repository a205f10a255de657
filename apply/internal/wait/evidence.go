package wait

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"fairway.dev/fairway/apply/internal/workload"
	"fairway.dev/fairway/health"
)

// The first few slow workloads in a namespace watch only their own pods, which
// spares a small run in a crowded namespace. The rest share one watch of them all.
const narrowWatches = 3

// evidence is where the trouble of one object shows.
type evidence struct {
	written     time.Time // by the API server's clock, as events are
	pods        *mirror[corev1.Pod]
	replicaSets *mirror[appsv1.ReplicaSet]
	events      *mirror[corev1.Event]
}

func (w *Waiter) gather(obj *unstructured.Unstructured) *evidence {
	e := &evidence{written: lastWrite(obj)}
	events := health.Query{Resource: corev1.SchemeGroupVersion.WithResource("events"), Namespace: obj.GetNamespace(), FieldSelector: "type=Warning"}
	switch kindOf(obj) {
	case claimKind:
		events.FieldSelector = "involvedObject.kind=PersistentVolumeClaim"
	case podKind:
	default:
		query := health.Query{Resource: workload.Pods, Namespace: obj.GetNamespace(), LabelSelector: w.podSelector(obj)}
		e.pods = mirrorOf(w, query, filePod)
		if kindOf(obj) == deploymentKind {
			query.Resource = workload.ReplicaSets
			e.replicaSets = mirrorOf(w, query, fileReplicaSet)
		}
	}
	e.events = mirrorOf(w, events, func(event *corev1.Event) types.UID { return event.InvolvedObject.UID })
	return e
}

func (w *Waiter) podSelector(obj *unstructured.Unstructured) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.narrow[obj.GetNamespace()]++; w.narrow[obj.GetNamespace()] > narrowWatches {
		return ""
	}
	return workload.Selector(obj).String()
}

func filePod(pod *corev1.Pod) types.UID {
	containers := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for i, c := range containers {
		containers[i] = corev1.Container{Name: c.Name, Image: c.Image, ReadinessProbe: c.ReadinessProbe, Resources: c.Resources}
	}
	pod.Spec, pod.Annotations = corev1.PodSpec{Containers: containers}, nil
	return controllerOf(pod)
}

func fileReplicaSet(set *appsv1.ReplicaSet) types.UID {
	set.Spec = appsv1.ReplicaSetSpec{}
	return controllerOf(set)
}

func controllerOf(obj metav1.Object) types.UID {
	if owner := metav1.GetControllerOfNoCopy(obj); owner != nil {
		return owner.UID
	}
	return ""
}

// lastWrite is when anything but the object's status was last changed.
func lastWrite(obj *unstructured.Unstructured) time.Time {
	last := obj.GetCreationTimestamp().Time
	for _, entry := range obj.GetManagedFields() {
		if entry.Subresource != "status" && entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return last
}

func (e *evidence) wait(ctx context.Context) {
	e.pods.wait(ctx)
	e.replicaSets.wait(ctx)
	e.events.wait(ctx)
}

func (e *evidence) fault() error {
	if err := e.pods.fault(); err != nil {
		return err
	}
	return e.replicaSets.fault()
}

// causes finds what is wrong with the revision that obj describes. The pods of
// other revisions are left out: their trouble may be the reason for this one.
func (e *evidence) causes(obj *unstructured.Unstructured, now time.Time) []cause {
	switch kind := kindOf(obj); {
	case kind == claimKind:
		return claimCauses(e.events.about(obj.GetUID()), e.written)
	case kind == podKind:
		var pod corev1.Pod
		if runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &pod) != nil {
			return nil
		}
		return podCauses(&pod, e.events.about(pod.UID), now)
	case kind == jobKind:
		return e.jobCauses(obj, now)
	case !observed(obj):
		return nil
	case kind == deploymentKind:
		return e.deploymentCauses(obj, now)
	}
	all := e.pods.about(obj.GetUID())
	current := slices.DeleteFunc(slices.Clone(all), func(pod *corev1.Pod) bool { return !isCurrent(obj, pod) })
	return slices.Concat(e.runningCauses(current, now), e.refusal(obj, all), inTheWay(obj, all))
}

func isCurrent(owner *unstructured.Unstructured, pod *corev1.Pod) bool {
	switch kindOf(owner) {
	case statefulSetKind:
		return pod.Labels[appsv1.ControllerRevisionHashLabelKey] == text(owner, "status", "updateRevision")
	case daemonSetKind:
		return pod.Labels[workload.TemplateGenerationLabel] == text(owner, "metadata", "annotations", appsv1.DeprecatedTemplateGeneration)
	}
	return true
}

func (e *evidence) deploymentCauses(deployment *unstructured.Unstructured, now time.Time) []cause {
	const revision = "deployment.kubernetes.io/revision"
	for _, set := range e.replicaSets.about(deployment.GetUID()) {
		if set.Annotations[revision] != text(deployment, "metadata", "annotations", revision) {
			continue
		}
		causes := e.runningCauses(e.pods.about(set.UID), now)
		for _, c := range set.Status.Conditions {
			if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue {
				causes = append(causes, refused(c.Message))
			}
		}
		return causes
	}
	return nil
}

// runningCauses looks at pods that are meant to stay up. One that has ended is being replaced.
func (e *evidence) runningCauses(pods []*corev1.Pod, now time.Time) []cause {
	var causes []cause
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil && !ended(pod) {
			causes = append(causes, podCauses(pod, e.events.about(pod.UID), now)...)
		}
	}
	return causes
}

// jobCauses counts failed pods only while no other pod is trying, or once the Job has failed.
func (e *evidence) jobCauses(job *unstructured.Unstructured, now time.Time) []cause {
	pods := e.pods.about(job.GetUID())
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	failed := health.Of(job).State == health.Failed
	if !failed && slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !ended(pod) }) {
		return e.runningCauses(pods, now)
	}
	var causes []cause
	for _, pod := range pods {
		for _, c := range podCauses(pod, e.events.about(pod.UID), now) {
			c.subject = "" // Each attempt continues the trouble of the last.
			causes = append(causes, c)
		}
	}
	return append(causes, e.refusal(job, pods)...)
}

// refusal finds pods that could not be created. Only a Deployment's ReplicaSet
// says so in its status. An event stays after the fault has passed, so it counts
// only when it is newer than the write and all pods, and no pod is starting.
func (e *evidence) refusal(owner *unstructured.Unstructured, pods []*corev1.Pod) []cause {
	event := latest(e.events.about(owner.GetUID()), e.written, "FailedCreate")
	if event == nil || !e.pods.filled() && e.pods.fault() == nil {
		return nil
	}
	for _, pod := range pods {
		if pod.CreationTimestamp.After(lastSeen(event)) || !ended(pod) && !podCondition(pod, corev1.PodReady) {
			return nil
		}
	}
	return []cause{refused(event.Message)}
}

func (e *evidence) awaitsConsumer(claim *unstructured.Unstructured) bool {
	if latest(e.events.about(claim.GetUID()), time.Time{}, "WaitForFirstConsumer", "WaitForPodScheduled") != nil {
		return true
	}
	// With neither class nor events to go by, the benefit of the doubt keeps its consumer from waiting for ever.
	return e.events.fault() != nil
}
