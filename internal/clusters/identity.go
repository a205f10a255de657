package clusters

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"fairway.dev/fairway/internal/fleet"
)

const probeTimeout = 5 * time.Second

var namespaces = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}

// An Identity is what a cluster says of itself.
type Identity struct {
	// UID is that of kube-system, which is as old as the cluster.
	UID     string
	Version string
}

// Identify asks a cluster who it is. The error is fleet.ErrUnavailable if it does not answer,
// and fleet.ErrForbidden if it refuses the credential.
func Identify(ctx context.Context, config *rest.Config) (Identity, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	objects, err := dynamic.NewForConfig(config)
	if err != nil {
		return Identity{}, err
	}
	system, err := objects.Resource(namespaces).Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return Identity{}, explain(config, err)
	}
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return Identity{}, err
	}
	version, err := server.ServerVersionWithContext(ctx)
	if err != nil {
		return Identity{}, explain(config, err)
	}
	return Identity{UID: string(system.GetUID()), Version: version.GitVersion}, nil
}

func explain(config *rest.Config, err error) error {
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		return fleet.Errorf(fleet.ErrForbidden, "%s refuses the credential: %v", config.Host, err)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("no answer in time")
	} else if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	return fleet.Errorf(fleet.ErrUnavailable, "cannot reach %s: %v", config.Host, err)
}

// Probe is Identify for a cluster of a configuration, which need not be stored yet.
// It also fails if the cluster has a UID, and another cluster answers at its address.
func (p *Pool) Probe(ctx context.Context, config *fleet.Config, cluster *fleet.Cluster) (Identity, error) {
	credential, err := fleet.Lookup(config.Credentials, cluster.Spec.Credential)
	if err != nil {
		return Identity{}, err
	}
	restConfig, err := p.restConfig(cluster.Spec, credential.Spec)
	if err != nil {
		return Identity{}, err
	}
	identity, err := Identify(ctx, restConfig)
	if err == nil && cluster.Spec.UID != "" && identity.UID != cluster.Spec.UID {
		return identity, fmt.Errorf("%s is another cluster than %s was: its kube-system has the UID %s, not %s; if that is meant, set spec.uid to the new one",
			cluster.Spec.Server, cluster.Name, identity.UID, cluster.Spec.UID)
	}
	return identity, err
}
