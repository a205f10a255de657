package testbed

import (
	"fmt"
	"net/http"
	"path/filepath"
	"sync"
	"testing"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// A Link is one test's own way to a cluster. Requests made through Config or Kubeconfig are
// recorded and suffer the link's faults. Direct, Dynamic and the object helpers bypass the link, so
// a test can set up and judge without being seen or disturbed.
type Link struct {
	Name       string // the cluster's name, and its context in Kubeconfig
	Config     *rest.Config
	Kubeconfig string // path of a file
	Direct     *rest.Config
	Dynamic    dynamic.Interface

	path    string // in the control API
	private bool
	mapper  *restmapper.DeferredDiscoveryRESTMapper
}

// mappers holds one mapper per API server, to spare each test the discovery.
var mappers sync.Map

// Cluster opens a new link to shared cluster i, which is 0, 1 or 2.
func Cluster(t testing.TB, i int) *Link {
	t.Helper()
	return open(t, fmt.Sprintf("sandbox-%d", i+1))
}

// PrivateCluster starts a cluster for this test alone. That costs several seconds of CPU: use it
// only for what would disturb other tests, such as a broken APIService or stopped controllers.
func PrivateCluster(t testing.TB) *Link {
	t.Helper()
	var cluster struct{ Name string }
	lease(t, "/clusters", &cluster)
	l := open(t, cluster.Name)
	l.private = true
	return l
}

// Another opens a second link to the same cluster, with its own requests and faults.
func (l *Link) Another(t testing.TB) *Link {
	t.Helper()
	other := open(t, l.Name)
	other.private = l.private
	return other
}

func open(t testing.TB, cluster string) *Link {
	t.Helper()
	var made struct {
		ID, Server, Direct, Token string
		CA                        []byte
	}
	lease(t, "/clusters/"+cluster+"/links", &made)
	config := func(host string) *rest.Config {
		return &rest.Config{Host: host, BearerToken: made.Token, QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAData: made.CA}}
	}
	l := &Link{Name: cluster, Config: config(made.Server), Direct: config(made.Direct), path: "/links/" + made.ID}
	l.Direct.WarningHandler = rest.NoWarnings{}
	l.Dynamic = dynamic.NewForConfigOrDie(l.Direct)
	l.Kubeconfig = Kubeconfig(t, l)
	kinds := memory.NewMemCacheClient(discovery.NewDiscoveryClientForConfigOrDie(l.Direct))
	mapper, _ := mappers.LoadOrStore(made.Direct+made.Token, restmapper.NewDeferredDiscoveryRESTMapper(kinds))
	l.mapper = mapper.(*restmapper.DeferredDiscoveryRESTMapper)
	return l
}

// Kubeconfig writes a file with one context per link, named after its cluster. The first is current.
func Kubeconfig(t testing.TB, links ...*Link) string {
	t.Helper()
	config := clientcmdapi.NewConfig()
	config.CurrentContext = links[0].Name
	for _, l := range links {
		config.Clusters[l.Name] = &clientcmdapi.Cluster{Server: l.Config.Host, CertificateAuthorityData: l.Config.CAData}
		config.AuthInfos[l.Name] = &clientcmdapi.AuthInfo{Token: l.Config.BearerToken}
		config.Contexts[l.Name] = &clientcmdapi.Context{Cluster: l.Name, AuthInfo: l.Name}
	}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := clientcmd.WriteToFile(*config, path); err != nil {
		t.Fatal(err)
	}
	return path
}

// StopControllers stops the kube-controller-manager of a private cluster. Its nodes go on.
func (l *Link) StopControllers(t testing.TB) {
	t.Helper()
	if !l.private {
		t.Fatal("stopping a shared cluster's controllers would stall other tests: use PrivateCluster")
	}
	control(t, http.MethodDelete, "/clusters/"+l.Name+"/controllers", nil, nil)
}

// StartControllers undoes StopControllers.
func (l *Link) StartControllers(t testing.TB) {
	t.Helper()
	control(t, http.MethodPut, "/clusters/"+l.Name+"/controllers", nil, nil)
}
