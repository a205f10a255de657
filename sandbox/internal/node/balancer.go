package node

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
)

// The balancer gives a LoadBalancer Service its cluster IP as its address, unless it asks for a class.
type balancer struct {
	client   kubernetes.Interface
	services corelisters.ServiceLister
}

func (b *balancer) sync(ctx context.Context, name cache.ObjectName) (time.Duration, error) {
	s, _ := b.services.Services(name.Namespace).Get(name.Name)
	if s == nil || s.Spec.Type != corev1.ServiceTypeLoadBalancer || s.Spec.LoadBalancerClass != nil || len(s.Status.LoadBalancer.Ingress) > 0 {
		return 0, nil
	}
	s = s.DeepCopy()
	s.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: s.Spec.ClusterIP}}
	_, err := b.client.CoreV1().Services(s.Namespace).UpdateStatus(ctx, s, metav1.UpdateOptions{})
	return 0, err
}
