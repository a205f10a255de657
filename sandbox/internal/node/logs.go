package node

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/apis/core"
	_ "k8s.io/kubernetes/pkg/apis/core/install" // lets the scheme read log options from a query
)

// A kubelet pads its timestamps to a fixed width.
const timestampLayout = "2006-01-02T15:04:05.000000000Z07:00"

type line struct {
	at   time.Time
	text string
}

// lines makes up a run's log so far: its start, a heartbeat every second, and its last words.
func (r run) lines(now time.Time) []line {
	lines := []line{{r.start, "starting " + r.image}}
	if !r.live() {
		now = r.end
	}
	for n, at := 1, r.start.Add(time.Second); at.Before(now); n, at = n+1, at.Add(time.Second) {
		lines = append(lines, line{at, fmt.Sprint("heartbeat ", n)})
	}
	switch {
	case r.live():
	case r.exitCode == 0:
		lines = append(lines, line{r.end, "done"})
	case r.exitCode == 1:
		lines = append(lines, line{r.end, "fatal: simulated crash"})
	}
	return lines
}

// serveLogs listens for the API server's log requests, and returns the port.
func (k *kubelet) serveLogs(ctx context.Context, certificate tls.Certificate) (int32, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", k.containerLogs)
	server := &http.Server{Handler: mux, TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}}, ErrorLog: log.New(io.Discard, "", 0)}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.ServeTLS(listener, "", "") }()
	return int32(listener.Addr().(*net.TCPAddr).Port), nil
}

func (k *kubelet) containerLogs(w http.ResponseWriter, r *http.Request) {
	var options core.PodLogOptions
	if err := legacyscheme.ParameterCodec.DecodeParameters(r.URL.Query(), corev1.SchemeGroupVersion, &options); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	name := cache.NewObjectName(r.PathValue("namespace"), r.PathValue("pod"))
	k.mu.Lock()
	p := k.running[name]
	k.mu.Unlock()
	if p == nil {
		http.Error(w, fmt.Sprintf("pod %q does not exist", name.Name), http.StatusNotFound)
		return
	}
	chosen, err := p.logged(name.Name, r.PathValue("container"), options.Previous)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	for sent := -1; ; {
		p.mu.Lock()
		now, snapshot := time.Now(), *chosen
		p.mu.Unlock()
		lines := snapshot.lines(now)
		if sent < 0 {
			sent = firstWanted(lines, options, now)
		}
		for _, l := range lines[min(sent, len(lines)):] {
			if options.Timestamps {
				l.text = l.at.UTC().Format(timestampLayout) + " " + l.text
			}
			_, _ = fmt.Fprintln(w, l.text) // a reader that has gone ends the request's context
		}
		sent = len(lines)
		if !options.Follow || !snapshot.live() {
			return
		}
		_ = http.NewResponseController(w).Flush()
		select {
		case <-r.Context().Done():
			return
		case <-time.After(step):
		}
	}
}

// logged picks the run whose log is meant. While a container waits to restart, that is its last.
func (p *runningPod) logged(pod, name string, previous bool) (*run, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.containers, func(c *container) bool { return c.name == name })
	if i < 0 {
		return nil, fmt.Errorf("container %q in pod %q is not available", name, pod)
	}
	switch c := p.containers[i]; {
	case c.current != nil && !previous:
		return c.current, nil
	case c.last != nil:
		return c.last, nil
	case previous:
		return nil, fmt.Errorf("previous terminated container %q in pod %q not found", name, pod)
	case c.missing:
		return nil, fmt.Errorf("container %q in pod %q is waiting to start: trying and failing to pull image", name, pod)
	default:
		return nil, fmt.Errorf("container %q in pod %q is waiting to start: %s", name, pod, c.waiting.Reason)
	}
}

func firstWanted(lines []line, options core.PodLogOptions, now time.Time) int {
	var since time.Time
	switch {
	case options.SinceTime != nil:
		since = options.SinceTime.Time
	case options.SinceSeconds != nil:
		since = now.Add(-time.Duration(*options.SinceSeconds) * time.Second)
	}
	first, _ := slices.BinarySearchFunc(lines, since, func(l line, t time.Time) int { return l.at.Compare(t) })
	if options.TailLines != nil {
		first = max(first, len(lines)-int(*options.TailLines))
	}
	return first
}
