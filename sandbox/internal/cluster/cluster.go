package cluster

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"fairway.dev/fairway/sandbox/internal/node"
)

// The names of the servers' programs.
const (
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
)

const startTimeout = 5 * time.Minute

// controllers leaves out node-lifecycle, which would evict from nodes that send no heartbeat, and
// those that only poll for what simulated nodes lack.
var controllers = []string{
	"clusterrole-aggregation-controller",
	"cronjob-controller",
	"daemonset-controller",
	"deployment-controller",
	"disruption-controller",
	"endpoints-controller",
	"endpointslice-controller",
	"ephemeral-volume-controller",
	"garbage-collector-controller",
	"horizontal-pod-autoscaler-controller",
	"job-controller",
	"namespace-controller",
	"persistentvolume-binder-controller",
	"persistentvolume-protection-controller",
	"persistentvolumeclaim-protection-controller",
	"pod-garbage-collector-controller",
	"replicaset-controller",
	"replicationcontroller-controller",
	"resourcequota-controller",
	"root-ca-certificate-publisher-controller",
	"serviceaccount-controller",
	"serviceaccount-token-controller",
	"statefulset-controller",
	"ttl-after-finished-controller",
}

// A Cluster is an API server, its controllers and its simulated nodes.
type Cluster struct {
	Name        string
	Config      *rest.Config    // an administrator's
	Certificate tls.Certificate // valid for 127.0.0.1

	dir, programs string
	client        kubernetes.Interface
	apiServer     *process
	stopNodes     context.CancelFunc

	mu          sync.Mutex
	controllers *process
}

func (c *Cluster) file(name string) string { return filepath.Join(c.dir, name) }

func (c *Cluster) start(ctx context.Context, etcd string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	port, err := freePort(ctx)
	if err != nil {
		return err
	}
	if err := c.writeCredentials("https://127.0.0.1:" + port); err != nil {
		return err
	}
	if c.client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	if c.apiServer, err = c.spawn(APIServer, c.apiServerFlags(etcd, port)); err != nil {
		return err
	}
	if err := c.apiServer.until(ctx, c.serving); err != nil {
		return err
	}
	if err := c.StartControllers(); err != nil {
		return err
	}
	var life context.Context
	life, c.stopNodes = context.WithCancel(context.WithoutCancel(ctx))
	if err := node.Start(life, c.Config, c.Certificate); err != nil {
		return fmt.Errorf("nodes: %w", err)
	}
	return c.controllers.until(ctx, c.controlled)
}

func (c *Cluster) serving(ctx context.Context) error {
	return c.client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
}

func (c *Cluster) controlled(ctx context.Context) error {
	_, err := c.client.CoreV1().ServiceAccounts("default").Get(ctx, "default", metav1.GetOptions{})
	return err
}

func (c *Cluster) apiServerFlags(etcd, port string) []string {
	return []string{
		"--etcd-servers=" + etcd,
		"--etcd-prefix=/" + c.Name,
		"--bind-address=127.0.0.1",
		"--secure-port=" + port,
		"--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none",          // endpoints cannot hold a loopback address
		"--service-cluster-ip-range=127.96.0.0/16", // keeps calls to webhooks on loopback
		"--tls-cert-file=" + c.file(certFile),
		"--tls-private-key-file=" + c.file(keyFile),
		"--token-auth-file=" + c.file(tokensFile),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.file(accountKeyFile),
		"--service-account-signing-key-file=" + c.file(accountKeyFile),
		"--allow-privileged",
		"--disable-admission-plugins=TaintNodesByCondition", // only node-lifecycle lifts that taint
		"--kubelet-preferred-address-types=InternalIP",
		// The rest saves CPU.
		"--enable-priority-and-fairness=false",
		"--max-requests-inflight=2000",
		"--max-mutating-requests-inflight=2000",
		"--etcd-count-metric-poll-period=0",
		"--etcd-db-metric-poll-interval=0",
		"--profiling=false",
	}
}

// StartControllers starts the controller manager, unless it runs.
func (c *Cluster) StartControllers() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.controllers != nil {
		return nil
	}
	c.controllers, err = c.spawn(ControllerManager, []string{
		"--kubeconfig=" + c.file(kubeconfigFile),
		"--controllers=" + strings.Join(controllers, ","),
		"--root-ca-file=" + c.file(certFile),
		"--service-account-private-key-file=" + c.file(accountKeyFile),
		"--flex-volume-plugin-dir=" + c.file("flex"), // it would create one under /usr
		"--leader-elect=false",
		"--secure-port=0",
		"--kube-api-qps=1000",
		"--kube-api-burst=2000",
	})
	return err
}

// StopControllers stops the controller manager, if it runs.
func (c *Cluster) StopControllers() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.controllers.kill()
	c.controllers = nil
}

func (c *Cluster) stop() {
	if c.stopNodes != nil {
		c.stopNodes()
	}
	c.StopControllers()
	c.apiServer.kill()
	_ = os.RemoveAll(c.dir) // the host removes what is left
}

// freePort asks the system for a port, since kube-apiserver takes port 0 to mean none.
func freePort(ctx context.Context) (string, error) {
	l, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port), l.Close()
}
