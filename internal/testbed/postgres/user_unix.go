//go:build unix

package postgres

import (
	"os"
	"os/exec"
	"syscall"
)

const nobody = 65534

// leaveRoot gives a command and its folder to an ordinary user, since PostgreSQL refuses to run as root.
func leaveRoot(cmd *exec.Cmd) error {
	if os.Getuid() != 0 {
		return nil
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return os.Chown(cmd.Dir, nobody, nobody)
}
