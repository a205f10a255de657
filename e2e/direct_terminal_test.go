package e2e

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"

	"fairway.dev/fairway/internal/testbed"
)

// onTerminal runs a command on a terminal of 60 columns, with the given keys typed ahead.
func onTerminal(t *testing.T, c testbed.Command, keys string) testbed.Result {
	t.Helper()
	c.Env = append([]string{"TERM=xterm", "CI=", "NO_COLOR="}, c.Env...)
	cmd := c.Cmd(t)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 60})
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	if _, err := terminal.WriteString(keys); err != nil {
		t.Fatal(err)
	}
	shown, _ := io.ReadAll(terminal) // a terminal ends with an error
	_ = cmd.Wait()
	return testbed.Result{Args: c.Args, Code: cmd.ProcessState.ExitCode(), Output: string(shown)}
}

func TestDirectOnATerminal(t *testing.T) {
	t.Parallel()
	s := newDirectShop(t, 1)
	live := onTerminal(t, s.command("apply", "-f", shopFiles(t, "slow-1")), "").Exits(t, 0).Says(t, "OBJECT", "progressing", "ready at revision 1")
	for line := range strings.Lines(live.Output) {
		if redrawn := strings.Contains(line, ansi.EraseLineRight); redrawn && ansi.StringWidth(line) > 60 {
			t.Fatalf("this line would wrap, and smear the table: %q", line)
		}
	}

	diff := s.command("diff", "-f", shopFiles(t, "v2"))
	onTerminal(t, diff, "").Exits(t, 1).Says(t, "\x1b[32m+  version: v2")
	diff.Env = []string{"NO_COLOR=1"}
	if r := onTerminal(t, diff, ""); strings.Contains(r.Output, "\x1b[32m") {
		t.Errorf("colour despite NO_COLOR in %s", r)
	}

	s.wantAt(t, "slow-1", onTerminal(t, s.command("destroy"), "n\n").Exits(t, 3).Says(t, "Really destroy "+s.ns+"/shop"))
	onTerminal(t, s.command("destroy"), "y\n").Exits(t, 0)
	s.wantGone(t)
}

func TestDirectRunOutlivesItsReader(t *testing.T) {
	t.Parallel()
	s := newDirectShop(t, 2)
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	held := s.Inject(t, testbed.Fault{Match: testbed.Match{Resource: "configmaps", Write: true}, Action: testbed.Hold})
	cmd := s.command("apply", "-f", shopFiles(t, "v1")).Cmd(t)
	cmd.Stdout = writer
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	held.Wait(t)
	_ = reader.Close()
	held.Clear(t)
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	s.wantAt(t, "v1", testbed.Result{})
}
