package cli

import (
	"cmp"
	"context"
	"strconv"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fairway.dev/fairway/apply"
)

type listedSet struct {
	Cluster string `json:"cluster"`
	apply.Summary
}

func newListCommand(con *console) *cobra.Command {
	var (
		where targetFlags
		all   bool
	)
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the sets on a cluster",
		Long:  "Lists the sets of all namespaces or, for a user who may not see them all, of the context's namespace.",
		Args:  takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			targets, err := where.targets("")
			if err != nil {
				return err
			}
			lists, errs := onEach(cmd.Context(), targets, func(ctx context.Context, t target) ([]apply.Summary, error) {
				sets, err := t.cluster.List(ctx, where.namespace)
				if apierrors.IsForbidden(err) && where.namespace == "" && !all {
					return t.cluster.List(ctx, t.set.Namespace)
				}
				return sets, err
			})
			var sets []listedSet
			for i, list := range lists {
				for _, summary := range list {
					sets = append(sets, listedSet{targets[i].context, summary})
				}
			}
			refused := refusals(targets, errs)
			if len(sets) == 0 && refused != nil {
				return refused
			}
			header := contextColumn(targets, "CONTEXT", "NAMESPACE", "SET", "REVISION", "OBJECTS", "UPDATED", "STATE")
			return cmp.Or(printList(con, sets, header, func(s listedSet) []string {
				return contextColumn(targets, s.Cluster, s.Set.Namespace, s.Set.Name, revisionCell(s.Current.Revision),
					strconv.Itoa(s.Current.Objects), ago(s.Current.Time), s.state())
			}), refused)
		},
	}
	where.registerClusters(cmd)
	cmd.Flags().StringVarP(&where.namespace, "namespace", "n", "", "list only this namespace")
	cmd.Flags().BoolVarP(&all, "all-namespaces", "A", false, "list all namespaces, or fail")
	cmd.MarkFlagsMutuallyExclusive("namespace", "all-namespaces")
	return cmd
}

func (s listedSet) state() string {
	switch {
	case s.Unreadable != "":
		return "unreadable: " + s.Unreadable
	case s.Holder != "":
		return "in progress"
	case s.Interrupted:
		return "unfinished"
	case s.Last.Cause != "":
		return "last " + s.Last.Operation + " " + string(s.Last.Verdict)
	case s.Current.Unverified != "":
		return "unverified"
	}
	return "applied"
}
