package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"fairway.dev/fairway/internal/fleet"
)

// An exitCode is how a command ended. Returned as an error, it ends the command without another word.
type exitCode int

const (
	exitDone      exitCode = 0
	exitDifferent exitCode = 1 // diff or status found a difference
	exitFault     exitCode = 2 // wrong usage, or an unexpected fault
	exitRefused   exitCode = 3 // nothing changed
	exitUndone    exitCode = 4 // failed, and undone
	exitRemains   exitCode = 5 // failed, and changes remain
	exitTimeout   exitCode = 6 // --wait gave up; the rollout goes on
)

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// because returns an error that prints err and exits with this code. It is nil if err is.
func (c exitCode) because(err error) error {
	if err == nil {
		return nil
	}
	return &exitError{code: c, error: err}
}

type exitError struct {
	error
	code exitCode
}

func (e *exitError) Unwrap() error { return e.error }

// A usageError is a wrong command line that only the running command could see.
type usageError struct{ error }

func usageErrorf(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exit reports the error that a command ended with, and returns the exit code for it.
func (c *console) exit(cmd *cobra.Command, err error) int {
	if err == nil {
		return int(exitDone)
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	c.notef("%v", err)
	if _, wrong := errors.AsType[usageError](err); wrong || !c.started {
		c.notef("See '%s --help'.", cmd.CommandPath())
		return int(exitFault)
	}
	return int(exitCodeOf(err))
}

func exitCodeOf(err error) exitCode {
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.code
	}
	if code := fleet.CodeOf(err); code != "" && code != fleet.ErrUnavailable {
		return exitRefused
	}
	return exitFault
}
