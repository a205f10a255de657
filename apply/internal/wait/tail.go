package wait

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const (
	logTimeout  = 2 * time.Second
	logLines    = 20
	maxLogBytes = 16 << 10
)

var tooSlow = fmt.Sprintf("(its log could not be read within %s)", logTimeout)

// logSource is one run of one container.
type logSource struct {
	pod, container string
	previous       bool
}

// tail reads the last lines of a crashed container beside the wait, once.
type tail struct {
	pending chan []string
	lines   []string
	told    bool
}

func (t *tail) follow(w *Waiter, namespace string, source logSource) {
	if t.pending != nil {
		return
	}
	pending := make(chan []string, 1)
	t.pending = pending
	w.running.Go(func() { pending <- readTail(w.ctx, w.cluster, namespace, source) })
}

func readTail(ctx context.Context, cluster Cluster, namespace string, source logSource) []string {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	log, err := readLog(ctx, cluster, namespace, source)
	switch {
	case err != nil && ctx.Err() != nil:
		return []string{tooSlow}
	case err != nil:
		return []string{fmt.Sprintf("(its log could not be read: %v)", err)}
	case log == "":
		return []string{"(it logged nothing)"}
	}
	return strings.Split(strings.ToValidUTF8(strings.TrimRight(log, "\n"), "\uFFFD"), "\n")
}

func readLog(ctx context.Context, cluster Cluster, namespace string, source logSource) (string, error) {
	body, err := cluster.PodLogs(ctx, namespace, source.pod, url.Values{
		"container": {source.container},
		"previous":  {strconv.FormatBool(source.previous)},
		"tailLines": {strconv.Itoa(logLines)},
	})
	if err != nil {
		return "", err
	}
	defer body.Close()
	// The server's own limit would cut the end, where the reason is.
	log, err := io.ReadAll(io.LimitReader(body, 64*maxLogBytes))
	return string(log[max(0, len(log)-maxLogBytes):]), err
}

// wait blocks until the lines are in, or ctx ends.
func (t *tail) wait(ctx context.Context) {
	if t.lines != nil {
		return
	}
	select {
	case t.lines = <-t.pending:
	case <-ctx.Done():
	}
}

func (t *tail) collect() {
	select {
	case t.lines = <-t.pending:
	default:
	}
}

// news gives the lines the first time that they are there to give.
func (t *tail) news() []string {
	if t.collect(); t.told || t.lines == nil {
		return nil
	}
	t.told = true
	return t.lines
}

// soFar gives the lines without waiting for them.
func (t *tail) soFar() []string {
	if t.collect(); t.lines == nil && t.pending != nil {
		return []string{tooSlow}
	}
	return t.lines
}
