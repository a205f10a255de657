package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// buildVersion is set by the linker in a released binary.
var buildVersion string

func programVersion() string {
	if buildVersion != "" {
		return buildVersion
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func newVersionCommand(con *console) *cobra.Command {
	cmd := parentCommand("version", "Work with an application's versions; alone, print Fairway's own",
		newVersionCreateCommand(con), newVersionListCommand(con), newVersionDiffCommand(con), newVersionRejectCommand(con))
	cmd.RunE = func(*cobra.Command, []string) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		if con.json() {
			return con.printJSON(map[string]string{"version": programVersion(), "go": runtime.Version(), "platform": platform})
		}
		con.printf("fairway %s (%s, %s)\n", programVersion(), runtime.Version(), platform)
		return nil
	}
	return cmd
}
