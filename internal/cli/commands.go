package cli

import "github.com/spf13/cobra"

func directCommands(con *console) []*cobra.Command {
	return []*cobra.Command{
		newApplyCommand(con),
		newDiffCommand(con),
		newRenderCommand(con),
		newStatusCommand(con),
		newHistoryCommand(con),
		newListCommand(con),
		newRollbackCommand(con),
		newDestroyCommand(con),
	}
}

func fleetCommands(con *console) []*cobra.Command {
	return []*cobra.Command{
		newVersionCommand(con),
	}
}

func serverCommands(con *console) []*cobra.Command {
	return []*cobra.Command{
		newRenderWorkerCommand(con),
	}
}
