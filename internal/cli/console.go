package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/duration"

	"fairway.dev/fairway/internal/fleet"
)

// A console is a command's streams, and how their reader wants output.
type console struct {
	in     io.Reader
	out    io.Writer
	errOut io.Writer
	format outputFormat
	// started is false while an error can only be wrong usage.
	started bool
}

type outputFormat string

const (
	formatText outputFormat = "text"
	formatJSON outputFormat = "json"
)

func (f *outputFormat) String() string { return string(*f) }
func (*outputFormat) Type() string     { return "format" }

func (f *outputFormat) Set(value string) error {
	if format := outputFormat(value); format == formatText || format == formatJSON {
		*f = format
		return nil
	}
	return errors.New("must be text or json")
}

func (c *console) json() bool { return c.format == formatJSON }

// terminal reports whether a person is watching the output, so that it may be coloured and redrawn.
func (c *console) terminal() bool { return isTerminal(c.out) }

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// printf writes a command's result.
func (c *console) printf(format string, args ...any) { _, _ = fmt.Fprintf(c.out, format, args...) }

// notef writes a line that is for a person, and that a script reading the result must not see.
func (c *console) notef(format string, args ...any) {
	_, _ = fmt.Fprintf(c.errOut, format+"\n", args...)
}

// printJSON writes a command's whole result.
func (c *console) printJSON(result any) error {
	encoder := json.NewEncoder(c.out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

// printJSONLine writes one event of long work.
func (c *console) printJSONLine(event any) error {
	encoder := json.NewEncoder(c.out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(event)
}

// report writes result under -o json, and otherwise one line of text.
func (c *console) report(result any, format string, args ...any) error {
	if c.json() {
		return c.printJSON(result)
	}
	c.printf(format+"\n", args...)
	return nil
}

// printList writes items as a JSON array under -o json, and otherwise as a table.
func printList[T any](c *console, items []T, header []string, row func(T) []string) error {
	if c.json() {
		return c.printJSON(append([]T{}, items...))
	}
	rows := make([][]string, len(items))
	for i, item := range items {
		rows[i] = row(item)
	}
	return c.printTable(header, rows)
}

// printTable aligns rows under a header. An empty cell shows as "-".
func (c *console) printTable(header []string, rows [][]string) error {
	table := tabwriter.NewWriter(c.out, 0, 0, 3, ' ', 0)
	for _, row := range append([][]string{header}, rows...) {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(oneLine(cell), "-")
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t")) // Flush reports the error
	}
	return table.Flush()
}

// oneLine keeps other people's text from breaking a table or steering the terminal.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// ago says how long ago a moment was, or nothing for the zero time.
func ago(moment time.Time) string {
	if moment.IsZero() {
		return ""
	}
	return duration.HumanDuration(max(0, time.Since(moment))) + " ago"
}

// yesFlag adds --yes to a command that deletes.
func yesFlag(cmd *cobra.Command, yes *bool) {
	cmd.Flags().BoolVarP(yes, "yes", "y", false, "do not ask before deleting")
}

// confirm asks whether to do action, a phrase such as "delete channel beta". Without a terminal it needs yes.
func (c *console) confirm(ctx context.Context, yes bool, action string) error {
	if yes {
		return nil
	}
	if !isTerminal(c.in) {
		return usageErrorf("this would %s; there is no terminal to ask on, so add --yes", action)
	}
	_, _ = fmt.Fprintf(c.errOut, "Really %s? [y/N] ", action)
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(c.in).ReadString('\n') // the end of input is a no
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}
	return fleet.Errorf(fleet.ErrConflict, "not confirmed; nothing changed")
}
