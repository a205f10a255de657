package cli

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"fairway.dev/fairway/apply"
)

type historyEntry struct {
	Cluster string `json:"cluster"`
	apply.Attempt
}

func newHistoryCommand(con *console) *cobra.Command {
	var where targetFlags
	cmd := &cobra.Command{
		Use:   "history SET",
		Short: "List a set's revisions and failed attempts",
		Args:  takes("SET"),
		RunE: func(cmd *cobra.Command, args []string) error {
			targets, err := where.targets(args[0])
			if err != nil {
				return err
			}
			histories, errs := onEach(cmd.Context(), targets, func(ctx context.Context, t target) ([]apply.Attempt, error) {
				return t.cluster.History(ctx, t.set)
			})
			var entries []historyEntry
			for i, attempts := range histories {
				for _, attempt := range attempts {
					entries = append(entries, historyEntry{targets[i].context, attempt})
				}
			}
			refused := refusals(targets, errs)
			if len(entries) == 0 && refused != nil {
				return refused
			}
			header := contextColumn(targets, "CONTEXT", "REVISION", "WHEN", "OPERATION", "VERDICT", "BY", "NOTE")
			return cmp.Or(printList(con, entries, header, func(e historyEntry) []string {
				return contextColumn(targets, e.Cluster, revisionCell(e.Revision), ago(e.Time), e.Operation, string(e.Verdict), e.By, attemptNote(e.Attempt))
			}), refused)
		},
	}
	where.register(cmd)
	return cmd
}

func revisionCell(revision int) string {
	if revision == 0 {
		return ""
	}
	return strconv.Itoa(revision)
}

func attemptNote(a apply.Attempt) string {
	var notes []string
	add := func(lead, text string) {
		if text != "" {
			notes = append(notes, lead+text)
		}
	}
	add("", a.Label)
	add("", a.Cause)
	if len(a.Logs) > 0 {
		add("last log line: ", a.Logs[len(a.Logs)-1])
	}
	add("unverified: ", a.Unverified)
	add("migrations: ", strings.Join(a.Migrations, ", "))
	return strings.Join(notes, "; ")
}
