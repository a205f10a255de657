package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

func writesAmong(requests []request) []request {
	return slices.DeleteFunc(requests, func(r request) bool { return !r.Write })
}

// measureRest watches a server that has nothing to do.
func (s *server) measureRest(ctx context.Context, r *report) error {
	time.Sleep(s.rest / 6) // it first takes stock of the release
	s.sandbox.settle(ctx)
	if err := s.printRequests(ctx, "after the release", s.links...); err != nil {
		return err
	}
	before := cpuOf(s.cmd.Process.Pid)
	select {
	case <-time.After(s.rest):
	case <-ctx.Done():
		return ctx.Err()
	}
	r.atMost("at rest: percent of a core", 100*(cpuOf(s.cmd.Process.Pid)-before).Seconds()/s.rest.Seconds(), 2)
	requests, err := takeRequests(ctx, s.links...)
	name := fmt.Sprintf("at rest: writes among %d requests", len(requests))
	r.atMost(name, float64(len(writesAmong(requests))), 0)
	return err
}

// measureRepair edits or deletes one ConfigMap on each cluster, and times its return.
func (s *server) measureRepair(ctx context.Context, r *report) error {
	var slowest time.Duration
	for i, l := range s.links {
		configMaps := l.judge.Resource(configMap.resource()).Namespace(s.namespaces[l][0])
		var err error
		if i%2 == 0 {
			_, err = configMaps.Patch(ctx, "app-0", types.MergePatchType, []byte(`{"data": {"settings": "edited"}}`), metav1.PatchOptions{FieldManager: "kubectl-edit"})
		} else {
			err = configMaps.Delete(ctx, "app-0", metav1.DeleteOptions{})
		}
		if err != nil {
			return err
		}
		start := time.Now()
		err = eventually(ctx, time.Minute, 20*time.Millisecond, func() error {
			live, err := configMaps.Get(ctx, "app-0", metav1.GetOptions{})
			if err != nil {
				return err
			}
			if settings, _, _ := unstructured.NestedString(live.Object, "data", "settings"); settings == "edited" {
				return errors.New("it still has the edit")
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("a ConfigMap on %s was not repaired: %w", l.cluster, err)
		}
		slowest = max(slowest, time.Since(start))
	}
	r.atMost(fmt.Sprintf("seconds to repair drift, slowest of %d", len(s.links)), slowest.Seconds(), 5)
	return nil
}

// measureIsolation releases while one cluster is in trouble, and times the writes to the others.
func (s *server) measureIsolation(ctx context.Context, r *report) error {
	const (
		slow = 500 * time.Millisecond
		// Two releases to a healthy fleet can differ by this much.
		noise = 1.25
	)
	troubled, others := s.links[0], s.links[1:]
	var usualChecking, usualWriting float64
	for _, trouble := range []struct {
		name  string
		start func() error
	}{
		{"", func() error { return nil }},
		{slow.String() + " away", func() error { return troubled.setLatency(ctx, slow) }},
		{"newly dead", func() error { return troubled.control(ctx, http.MethodPut, "cut", nil, nil) }},
		{"known to be dead", func() error { return nil }},
	} {
		s.sandbox.settle(ctx)
		if err := trouble.start(); err != nil {
			return err
		}
		start := time.Now()
		if _, err := s.release(ctx); err != nil {
			return err
		}
		requests, err := takeRequests(ctx, others...)
		if err != nil {
			return err
		}
		if err := s.confirmOn(ctx, others); err != nil {
			return err
		}
		writes := writesAmong(requests)
		first, last := slices.MinFunc(writes, byTime).Time, slices.MaxFunc(writes, byTime).Time
		checking, writing := first.Sub(start).Seconds(), last.Sub(first).Seconds()
		if trouble.name == "" {
			usualChecking, usualWriting = checking, writing
			continue
		}
		r.atMost("one cluster "+trouble.name+": seconds to the others' first write", checking, noise*usualChecking)
		r.atMost("one cluster "+trouble.name+": seconds from then to their last", writing, noise*usualWriting)
	}
	return errors.Join(troubled.setLatency(ctx, 0), troubled.control(ctx, http.MethodDelete, "cut", nil, nil))
}
