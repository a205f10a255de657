package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"fairway.dev/fairway/internal/client"
	"fairway.dev/fairway/internal/fleet"
)

// installationCommands are the verbs of `app` that are about where it runs.
func installationCommands(con *console) []*cobra.Command {
	return []*cobra.Command{
		newDeployCommand(con), newAppStatusCommand(con), newAppDiffCommand(con),
		newInspectCommand(con), newAppLogsCommand(con), newAppRestartCommand(con),
		newInstallationCommand(con, fleet.InstallationPin, "Hold environments at a version; drift is still repaired"),
		newInstallationCommand(con, fleet.InstallationUnpin, "Have environments follow their channel again"),
		newInstallationCommand(con, fleet.InstallationSuspend, "Stop all writes to an application in environments"),
		newInstallationCommand(con, fleet.InstallationResume, "End a suspension, and catch up with the channel"),
		newInstallationCommand(con, fleet.InstallationUninstall, "Remove an application's objects from environments, and keep it out of them"),
	}
}

func scopeFlags(cmd *cobra.Command, scope *fleet.Scope) {
	cmd.Flags().StringSliceVar(&scope.Environments, "env", nil, "an environment; repeats (default: all that it is in)")
	cmd.Flags().StringSliceVar(&scope.Clusters, "cluster", nil, "every environment on a cluster; repeats")
}

func newDeployCommand(con *console) *cobra.Command {
	var req fleet.DeployRequest
	var how rolloutFlags
	cmd := &cobra.Command{
		Use:   "deploy APP",
		Short: "Put an application in environments, or take a manual update",
		Long: `Each environment gets what its channel has for it, or else the newest version. If there is
no version, one is made from the source. --version pins the environments, unless their updates
are manual or --channel is given too. With --channel and no environment, it is released there.`,
		Args: takes("APP"),
		RunE: withClient(func(cmd *cobra.Command, server *client.Client, args []string) error {
			req.Skip = how.skip()
			started, err := server.Deploy(cmd.Context(), args[0], req)
			if err != nil {
				return err
			}
			if i := slices.IndexFunc(started.Installations, func(s fleet.InstallationStatus) bool { return s.Pin != "" }); i >= 0 && req.Version != "" {
				con.notef("Pinned to %s. To follow the channel again, use `fairway app unpin %s`.", started.Installations[i].Pin, args[0])
			}
			return how.awaitNew(cmd.Context(), con, server, started, started.Rollouts...)
		}),
	}
	scopeFlags(cmd, &req.Scope)
	cmd.Flags().StringVar(&req.Channel, "channel", "", "the channel to follow")
	cmd.Flags().StringVar(&req.Version, "version", "", "the version to deploy")
	how.register(cmd)
	return cmd
}

func newAppStatusCommand(con *console) *cobra.Command {
	var scope fleet.Scope
	cmd := &cobra.Command{
		Use:   "status [APP]",
		Short: "Say which version runs where, and why not another",
		Args:  takes("[APP]"),
		RunE: withClient(func(cmd *cobra.Command, server *client.Client, args []string) error {
			statuses, err := server.Installations(cmd.Context(), optional(args))
			if err != nil {
				return err
			}
			if !scope.All() {
				statuses = slices.DeleteFunc(statuses, func(s fleet.InstallationStatus) bool {
					return !slices.Contains(scope.Environments, s.Environment) && !slices.Contains(scope.Clusters, s.Cluster)
				})
				if len(statuses) == 0 {
					return fleet.Errorf(fleet.ErrNotFound, "%s is not in %s", cmp.Or(optional(args), "any application"), describeScope(scope))
				}
			}
			if err := con.printInstallations(statuses); err != nil {
				return err
			}
			return con.warnOfSources(cmd.Context(), server, optional(args))
		}),
	}
	scopeFlags(cmd, &scope)
	return cmd
}

func (c *console) printInstallations(statuses []fleet.InstallationStatus) error {
	header := []string{"APPLICATION", "ENVIRONMENT", "CHANNEL", "VERSION", "HEALTH", "STATE", "SINCE", "MESSAGE"}
	return printList(c, statuses, header, func(s fleet.InstallationStatus) []string {
		notes := []string{s.Message, s.Live.Message}
		if s.Live.Drift != nil {
			notes = append(notes, s.Live.Drift.String())
		}
		if s.Unverified {
			notes = append(notes, "unverified")
		}
		if s.Next != "" {
			notes = append(notes, "next: "+s.Next)
		}
		message := strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), "; ")
		return []string{s.Application, s.Environment, s.Channel, s.Version, s.Live.Health, string(s.State), ago(s.Since), message}
	})
}

func describeScope(scope fleet.Scope) string {
	if scope.All() {
		return "every environment"
	}
	return strings.Join(slices.Concat(scope.Environments, scope.Clusters), ", ")
}

func newAppDiffCommand(con *console) *cobra.Command {
	var req fleet.DiffRequest
	cmd := &cobra.Command{
		Use:   "diff APP",
		Short: "Show what a release would change in each environment; exits 1 if anything",
		Args:  takes("APP"),
		RunE: withClient(func(cmd *cobra.Command, server *client.Client, args []string) error {
			preview, err := server.Diff(cmd.Context(), args[0], req)
			if err != nil {
				return err
			}
			differs, err := con.printPreview(preview, true)
			if err == nil && differs {
				return exitDifferent
			}
			return err
		}),
	}
	scopeFlags(cmd, &req.Scope)
	cmd.Flags().StringVar(&req.Channel, "channel", "", "only the environments on this channel")
	cmd.Flags().StringVar(&req.Version, "version", "", "the version to compare (default: the newest that is not rejected)")
	return cmd
}

func newInstallationCommand(con *console, action fleet.InstallationAction, short string) *cobra.Command {
	req := fleet.InstallationRequest{Action: action}
	var how rolloutFlags
	var yes bool
	cmd := &cobra.Command{
		Use:   string(action) + " APP",
		Short: short,
		Args:  takes("APP"),
		RunE: withClient(func(cmd *cobra.Command, server *client.Client, args []string) error {
			if action == fleet.InstallationUninstall {
				if err := con.confirm(cmd.Context(), yes, fmt.Sprintf("delete the objects of %s in %s", args[0], describeScope(req.Scope))); err != nil {
					return err
				}
			}
			req.Skip = how.skip()
			started, err := server.ChangeInstallations(cmd.Context(), args[0], req)
			if err != nil {
				return err
			}
			return how.conclude(cmd.Context(), con, server, started)
		}),
	}
	scopeFlags(cmd, &req.Scope)
	switch action {
	case fleet.InstallationUninstall:
		how.wait = true
		how.waitFlags.register(cmd)
		how.registerReason(cmd)
		yesFlag(cmd, &yes)
		cmd.Flags().BoolVar(&req.DeleteData, "delete-data", false, "also delete claims and volumes")
	case fleet.InstallationSuspend:
		how.registerReason(cmd)
	case fleet.InstallationPin:
		cmd.Flags().StringVar(&req.Version, "version", "", "the version to hold (default: the one that runs)")
		fallthrough
	default:
		how.register(cmd)
	}
	return cmd
}

// conclude ends a command about installations: with its rollouts if it started any, and else with how they now stand.
func (f *waitFlags) conclude(ctx context.Context, con *console, server *client.Client, started fleet.Started) error {
	switch {
	case len(started.Rollouts) > 0:
		return f.awaitNew(ctx, con, server, started, started.Rollouts...)
	case con.json():
		return con.printJSON(started)
	case len(started.Installations) == 0:
		con.printf("Nothing was installed there.\n")
		return nil
	}
	return con.printInstallations(started.Installations)
}
