package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"fairway.dev/fairway/internal/testbed"
)

func TestChecksAskARealPrometheus(t *testing.T) {
	t.Parallel()
	program, err := exec.LookPath("prometheus")
	if err != nil {
		t.Skip("prometheus is not on PATH; Debian and conda-forge have it")
	}
	var metrics atomic.Value
	metrics.Store("")
	exporter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		_, _ = fmt.Fprint(w, metrics.Load())
	}))
	t.Cleanup(exporter.Close)
	dir := testbed.Dir(t, map[string]string{"prometheus.yml": fmt.Sprintf(
		"scrape_configs: [{job_name: shop, scrape_interval: 500ms, static_configs: [{targets: [%q]}]}]", exporter.Listener.Addr())})

	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := free.Addr().String()
	_ = free.Close()

	checks := fmt.Sprintf(`checks: [{name: errors, prometheus: {url: "http://%s", query: shop_error_ratio, max: 0.01}}]`, address)
	f := startShopFleet(t, canaryThen("soak: 1s", "", checks))
	f.addEnv(t, "canary", 0, isCanary, "")
	f.addEnv(t, "eu", 1, hasShop, "")
	f.settle(t, "v1")
	blockedBy := func(what string, is func(reason string) bool) {
		t.Helper()
		testbed.Eventually(t, what, func() bool { return is(f.await(t, "shop", "stable", "check").Reason) })
		f.wantAt(t, "v2", "canary")
		f.wantAt(t, "v1", "eu")
	}

	f.publish(t, "v2").Exits(t, 0)
	blockedBy("the outage to be named", func(reason string) bool { return strings.Contains(reason, "refused") })

	prometheus := exec.CommandContext(t.Context(), program, "--config.file", filepath.Join(dir, "prometheus.yml"),
		"--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", address)
	if err := prometheus.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = prometheus.Wait() }) // the test's context has killed it
	blockedBy("an answer with no data", func(reason string) bool { return reason == "check errors has no data" })

	metrics.Store("shop_error_ratio{path=\"/\"} 0.001\nshop_error_ratio{path=\"/idle\"} NaN\n")
	f.do(t, "rollout watch shop --channel stable").Exits(t, 0)
	f.wantAt(t, "v2", "canary", "eu")

	f.configure(t, canaryThen("soak: 10m", "", checks))
	metrics.Store("shop_error_ratio{path=\"/\"} 0.001\nshop_error_ratio{path=\"/pay\"} 0.2\n")
	f.forgetRequests(t)
	f.publish(t, "v3", "--wait").Exits(t, 4).Says(t, "check errors is 0.2", "/pay", "above its maximum of 0.01")
	f.wantAt(t, "v2", "canary")
	f.wantUntouched(t, "eu")
}
