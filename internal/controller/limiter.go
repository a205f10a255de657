package controller

import (
	"context"
	"sync"
	"time"
)

const (
	// turnsPerCluster is enough to fill a connection's 64 requests in flight. More would only
	// queue there, each with its memory, and a writer with a lock to keep renewing.
	turnsPerCluster = 16
	// A writer's turn ends when it starts to wait for an object, or else after longestTurn.
	longestTurn = 5 * time.Second
)

// A limiter has a queue for each cluster, so that a slow one holds up only its own work.
type limiter struct{ slots sync.Map }

// enter waits for a turn. Leaving more than once is harmless.
func (l *limiter) enter(ctx context.Context, cluster string) (leave func(), err error) {
	stored, _ := l.slots.LoadOrStore(cluster, make(chan struct{}, turnsPerCluster))
	slots := stored.(chan struct{})
	select {
	case slots <- struct{}{}:
		return sync.OnceFunc(func() { <-slots }), nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
