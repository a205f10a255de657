package wait

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestAClaimThatIsBeingProvisionedIsNoTroubleYet(t *testing.T) {
	pod := &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims.",
	}}}}
	pod.CreationTimestamp.Time = time.Now()
	for age, want := range map[time.Duration]int{15 * time.Second: 0, 25 * time.Second: 1} {
		if got := podCauses(pod, nil, pod.CreationTimestamp.Add(age)); len(got) != want {
			t.Errorf("after %s the causes are %v", age, got)
		}
	}
}
