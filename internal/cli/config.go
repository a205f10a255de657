package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"fairway.dev/fairway/internal/client"
	"fairway.dev/fairway/internal/fleet"
)

func newConfigCommand(con *console) *cobra.Command {
	return parentCommand("config", "Keep the fleet's configuration in files",
		newConfigApplyCommand(con), newConfigDiffCommand(con), newConfigExportCommand(con), newConfigDeleteCommand(con))
}

func newConfigApplyCommand(con *console) *cobra.Command {
	var files configFlags
	cmd := &cobra.Command{
		Use:   "apply -f PATH",
		Short: "Store documents, all of them or none",
		Args:  takes(),
		RunE: withClient(func(cmd *cobra.Command, server *client.Client, _ []string) error {
			result, err := files.send(cmd.Context(), con, server, server.ApplyConfig)
			if err != nil {
				return err
			}
			return con.printConfigResult(result)
		}),
	}
	files.register(cmd)
	// Scripts may say --yes wherever something can be deleted. Here --prune has said it already.
	cmd.Flags().BoolP("yes", "y", false, "apply never asks, with or without this")
	return cmd
}

func newConfigDiffCommand(con *console) *cobra.Command {
	var files configFlags
	cmd := &cobra.Command{
		Use:   "diff -f PATH",
		Short: "Check documents, and show what apply would change; exits 1 if anything",
		Args:  takes(),
		RunE: withClient(func(cmd *cobra.Command, server *client.Client, _ []string) error {
			result, err := files.send(cmd.Context(), con, server, server.DiffConfig)
			if err != nil {
				return err
			}
			if err := con.printConfigDiff(result); err != nil {
				return err
			}
			if slices.ContainsFunc(result.Changes, func(c fleet.ConfigChange) bool { return c.Action != fleet.Unchanged }) {
				return exitDifferent
			}
			return nil
		}),
	}
	files.register(cmd)
	return cmd
}

func newConfigExportCommand(con *console) *cobra.Command {
	return &cobra.Command{
		Use:   "export",
		Short: "Print every document, without secret values",
		Args:  takes(),
		RunE: withClient(func(cmd *cobra.Command, server *client.Client, _ []string) error {
			objects, err := server.ExportConfig(cmd.Context())
			if err != nil {
				return err
			}
			if con.json() {
				return con.printJSON(map[string]any{"apiVersion": fleet.APIVersion, "kind": "List", "items": objects})
			}
			for i, object := range objects {
				if i > 0 {
					con.printf("---\n")
				}
				if err := con.printYAML(object); err != nil {
					return err
				}
			}
			return nil
		}),
	}
}

func newConfigDeleteCommand(con *console) *cobra.Command {
	return parentCommand("delete", "Delete a document of a kind that has no command of its own",
		deleteCommand(con, fleet.KindCredential, "credential NAME", "Delete a credential that nothing uses"),
		deleteCommand(con, fleet.KindNotifier, "notifier NAME", "Delete a notifier"))
}

func deleteCommand(con *console, kind fleet.Kind, use, short string) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   use,
		Short: short,
		Args:  takes("NAME"),
		RunE: withClient(func(cmd *cobra.Command, server *client.Client, args []string) error {
			if err := con.confirm(cmd.Context(), yes, "delete "+strings.ToLower(string(kind))+" "+args[0]+" from the catalog"); err != nil {
				return err
			}
			result, err := server.Delete(cmd.Context(), fleet.Ref{Kind: kind, Name: args[0]})
			if err != nil {
				return err
			}
			return con.printConfigResult(result)
		}),
	}
	yesFlag(cmd, &yes)
	return cmd
}

// listCommand returns a `list` that prints one row for each of what fetch returns.
func listCommand[T any](con *console, short string, fetch func(*client.Client, context.Context) ([]T, error), header []string, row func(T) []string) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: short,
		Args:  takes(),
		RunE: withClient(func(cmd *cobra.Command, server *client.Client, _ []string) error {
			items, err := fetch(server, cmd.Context())
			if err != nil {
				return err
			}
			return printList(con, items, header, row)
		}),
	}
}

// showCommand returns a `show NAME` that prints all of what fetch returns.
func showCommand[T any](con *console, short string, fetch func(*client.Client, context.Context, string) (T, error)) *cobra.Command {
	return &cobra.Command{
		Use:   "show NAME",
		Short: short,
		Args:  takes("NAME"),
		RunE: withClient(func(cmd *cobra.Command, server *client.Client, args []string) error {
			item, err := fetch(server, cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if con.json() {
				return con.printJSON(item)
			}
			return con.printYAML(item)
		}),
	}
}

var configOutcomes = map[fleet.ConfigAction]string{fleet.Created: "created", fleet.Updated: "updated", fleet.Deleted: "deleted", fleet.Unchanged: "unchanged"}

func (c *console) printConfigResult(result fleet.ConfigResult) error {
	if c.json() {
		return c.printJSON(result)
	}
	for _, change := range result.Changes {
		c.printf("%s %s\n", change.Ref, configOutcomes[change.Action])
	}
	c.warnOf(result.Warnings)
	return nil
}

func (c *console) printConfigDiff(result fleet.ConfigResult) error {
	if c.json() {
		return c.printJSON(result)
	}
	for _, change := range result.Changes {
		for line := range strings.Lines(change.Diff) {
			c.printf("%s\n", c.paint(diffTones[line[0]], strings.TrimSuffix(line, "\n")))
		}
	}
	c.warnOf(result.Warnings)
	return nil
}

func (c *console) warnOf(warnings fleet.Faults) {
	for _, warning := range warnings {
		c.notef("warning: %s", warning)
	}
}

func (c *console) printYAML(value any) error {
	text, err := yaml.Marshal(value)
	if err != nil {
		return err
	}
	_, err = c.out.Write(text)
	return err
}
