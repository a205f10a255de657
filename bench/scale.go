package main

import (
	"context"
	"fmt"
)

// growth is what ten times the work may cost.
const growth = 12

// scale compares the set with one ten times its size, on loopback.
func (b *bench) scale(ctx context.Context) error {
	var small []*trial
	for range b.repeats {
		small = append(small, b.newTrial(fairway, b.objects, 0))
	}
	large := b.newTrial(fairway, 10*b.objects, 0)
	for _, t := range append(small, large) {
		if err := b.try(ctx, t); err != nil {
			return err
		}
	}
	r := newReport("%d objects against %d", 10*b.objects, b.objects)
	for i, step := range steps {
		base := medianAt(small, i)
		r.cost(fmt.Sprintf("%s: %d", step.name, b.objects), base)
		r.cost(fmt.Sprintf("%s: %d", step.name, 10*b.objects), large.costs[i])
		r.growth(step.name, base, large.costs[i])
	}
	r.print()
	return nil
}

// failingJob is written after all ConfigMaps, and so has every one of them undone.
const failingJob = `---
apiVersion: batch/v1
kind: Job
metadata: {name: fails}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers: [{name: job, image: crash}]
`

// large applies, undoes and prunes a set of many small objects.
func (b *bench) large(ctx context.Context) error {
	const exitUndone = 4
	all := b.newWorkload("large", []kind{smallConfigMap}, b.largeObjects)
	one := workload{all.name, all.kinds, 1}
	s, err := b.newSite(ctx, all.name, 0)
	if err != nil {
		return err
	}
	r := newReport("%d small objects", b.largeObjects)
	for _, step := range []struct {
		name, input string
		exit        int
		leaves      workload
	}{
		{"apply", all.yaml(1, ""), 0, all},
		{"change all, fail and undo", all.yaml(2, "") + failingJob, exitUndone, all},
		{"prune all but one", one.yaml(1, ""), 0, one},
	} {
		file, err := b.writeFile("large.yaml", step.input)
		if err != nil {
			return err
		}
		b.sandbox.settle(ctx)
		c, err := b.measure(b.command(ctx, []string{s.kubeconfig}, tools[fairway](b, all.name, file)...), step.exit)
		if err != nil {
			return err
		}
		c.backlog = b.sandbox.settle(ctx)
		if err := step.leaves.confirm(ctx, s.link, 1, all.name); err != nil {
			return err
		}
		r.cost(step.name, c)
		r.aim(step.name+": peak MB", c.peakMB, 500)
	}
	r.print()
	return nil
}
