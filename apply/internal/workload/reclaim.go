package workload

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fairway.dev/fairway/apply/internal/fields"
	"fairway.dev/fairway/apply/internal/kube"
)

// Reclaim gives Fairway's applies the fields that one of its own patches took from
// them under another manager's name. Otherwise a manifest could no longer drop them.
func Reclaim(ctx context.Context, c *kube.Client, ref kube.Ref, manager string) error {
	for {
		live, err := c.Get(ctx, ref)
		if err != nil || live == nil {
			return err
		}
		managers := fields.ManagersOf(live)
		managers.TakeFrom(live.GetAPIVersion(), manager)
		patch, err := managers.Patch(live.GetResourceVersion())
		if err != nil || patch == nil {
			return err
		}
		if _, err := c.Merge(ctx, ref, patch, kube.Write{}); !apierrors.IsConflict(err) {
			return err
		}
	}
}
