package cli

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"fairway.dev/fairway/internal/client"
	"fairway.dev/fairway/internal/fleet"
)

func newAppCommand(con *console) *cobra.Command {
	cmd := parentCommand("app", "Deploy and look after applications; config apply makes them",
		listCommand(con, "List applications", (*client.Client).Applications,
			[]string{"NAME", "SOURCE", "ENVIRONMENTS", "DEPENDS ON", "SOURCE ERROR"},
			func(a fleet.ApplicationSummary) []string {
				return []string{a.Name, a.Spec.Source.String(), strconv.Itoa(len(a.Environments)), strings.Join(a.Spec.DependsOn, ","), a.SourceStatus.Error}
			}),
		showCommand(con, "Show an application's configuration, and where it belongs", (*client.Client).Application),
		deleteCommand(con, fleet.KindApplication, "delete NAME", "Forget an application and its versions; it keeps running"),
	)
	cmd.AddCommand(installationCommands(con)...)
	cmd.Aliases = []string{"application"}
	return cmd
}
