package cli

import "github.com/spf13/cobra"

func directCommands(con *console) []*cobra.Command {
	return []*cobra.Command{
		newRenderCommand(con),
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
