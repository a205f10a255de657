package testbed_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/clientcmd"

	"fairway.dev/fairway/internal/testbed"
)

func TestSandboxEndsWithItsParent(t *testing.T) {
	t.Parallel()
	scratch := t.TempDir()
	parent := exec.CommandContext(t.Context(), "sh", "-c", `"$0" --clusters=1 & wait`, testbed.SandboxBinary(t))
	parent.Env = append(os.Environ(), "TMPDIR="+scratch)
	out, err := parent.StdoutPipe()
	must(t, err)
	must(t, parent.Start())
	setting, err := bufio.NewReader(out).ReadString('\n')
	must(t, err)
	config, err := clientcmd.BuildConfigFromFlags("", strings.TrimSpace(strings.TrimPrefix(setting, "export KUBECONFIG=")))
	must(t, err)
	cluster := discovery.NewDiscoveryClientForConfigOrDie(config)
	version, err := cluster.ServerVersion()
	must(t, err)
	if !strings.HasPrefix(version.GitVersion, "v1.") {
		t.Errorf("the cluster reports %s, which charts would refuse", version.GitVersion)
	}

	must(t, parent.Process.Kill())
	_ = parent.Wait() // killed
	testbed.Eventually(t, "the sandbox to remove its files", func() bool {
		left, _ := filepath.Glob(filepath.Join(scratch, "*"))
		return len(left) == 0
	})
	if _, err := cluster.ServerVersion(); err == nil {
		t.Error("the API server still answers")
	}
}
