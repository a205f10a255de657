package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"fairway.dev/fairway/internal/testbed"
)

func TestTheReferenceHasEveryCommandAndFlag(t *testing.T) {
	root := newRootCommand(&console{format: formatText})
	var page strings.Builder
	page.WriteString("# Commands\n\nEvery command takes `-o json`. `fairway completion SHELL` prints shell completions, and `fairway version` the program's version.\n")
	for _, group := range root.Groups() {
		fmt.Fprintf(&page, "\n## %s\n", strings.TrimSuffix(group.Title, ":"))
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID {
				describeCommand(&page, cmd)
			}
		}
	}
	testbed.Page(t, "commands.md", page.String())
}

func describeCommand(page *strings.Builder, cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		describeCommand(page, child)
	}
	if cmd.Hidden || cmd.HasSubCommands() {
		return
	}
	cmd.DisableFlagsInUseLine = true
	fmt.Fprintf(page, "\n### `%s`\n\n%s\n", cmd.UseLine(), cmp.Or(cmd.Long, cmd.Short+"."))
	if cmd.NonInheritedFlags().HasAvailableFlags() {
		page.WriteString("\n| Flag | Default | Meaning |\n|---|---|---|\n")
	}
	cmd.NonInheritedFlags().VisitAll(func(flag *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(flag)
		name := strings.TrimSpace("--" + flag.Name + " " + value)
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		initial := "`" + flag.DefValue + "`"
		if slices.Contains([]string{"", "false", "[]", "0", "0s"}, flag.DefValue) {
			initial = ""
		}
		if !flag.Hidden {
			page.WriteString(testbed.Row("`"+name+"`", initial, usage))
		}
	})
}
