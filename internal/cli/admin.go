package cli

import (
	"github.com/spf13/cobra"

	"fairway.dev/fairway/internal/server"
)

func newAdminCommand(con *console) *cobra.Command {
	return parentCommand("admin", "Look after a server from its own machine, without a token", newResetTokenCommand(con), newRotateKeyCommand(con))
}

func newResetTokenCommand(con *console) *cobra.Command {
	var database databaseFlags
	cmd := &cobra.Command{
		Use:   "reset-token --data DIR",
		Short: "Replace the token named admin, and write the new one to DIR/admin-token",
		Args:  takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := server.ResetAdminToken(cmd.Context(), database.options()); err != nil {
				return err
			}
			path := server.AdminTokenPath(database.dir)
			return con.report(map[string]string{"file": path}, "The new admin token is in %s. The previous one no longer works.", path)
		},
	}
	database.register(cmd)
	return cmd
}

func newRotateKeyCommand(con *console) *cobra.Command {
	var database databaseFlags
	cmd := &cobra.Command{
		Use:   "rotate-key --data DIR",
		Short: "Seal a stopped server's database under a new key",
		Args:  takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			options := database.options()
			id, err := server.RotateKey(cmd.Context(), options)
			if err != nil {
				return err
			}
			return con.report(map[string]string{"key": id, "file": options.KeyPath()},
				"The database is sealed under key %s, the first line of %s.\nSave that file again. Its other lines are needed only to restore older backups.", id, options.KeyPath())
		},
	}
	database.register(cmd)
	return cmd
}
