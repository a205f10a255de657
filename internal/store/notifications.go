package store

import (
	"context"
	"time"

	"fairway.dev/fairway/internal/fleet"
)

// AddNotification keeps a notification for one notifier.
func (tx *Tx) AddNotification(ctx context.Context, notifier string, n fleet.Notification) error {
	return tx.exec(ctx, "INSERT INTO notifications (id, notifier, created_at, body_sealed) VALUES ($1, $2, $3, $4)",
		n.ID, notifier, asTime(&n.Time), tx.sealed(&n))
}

// Notification returns one that a notifier has yet to take, if there is such a one.
func (tx *Tx) Notification(ctx context.Context, notifier, id string) (n fleet.Notification, found bool, err error) {
	err = tx.row(ctx, "SELECT body_sealed FROM notifications WHERE id = $1 AND notifier = $2", id, notifier).Scan(tx.sealed(&n))
	if isNoRows(err) {
		return n, false, nil
	}
	return n, err == nil, err
}

// DeleteNotification forgets one that is done with, and all from before a time, whose jobs a restore has lost.
func (tx *Tx) DeleteNotification(ctx context.Context, notifier, id string, before time.Time) error {
	return tx.exec(ctx, "DELETE FROM notifications WHERE id = $1 AND notifier = $2 OR created_at < $3", id, notifier, asTime(&before))
}
