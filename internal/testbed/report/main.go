// Command report runs go test, prints what it prints, and adds which tests were skipped and why.
// Plain go test keeps skips to itself, and -v buries them.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
)

func main() {
	noSkips := flag.Bool("no-skips", false, "fail if a test is skipped")
	flag.Parse()
	if err := run(flag.Args(), *noSkips); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string, noSkips bool) error {
	cmd := exec.CommandContext(context.Background(), "go", append([]string{"test", "-json"}, args...)...)
	cmd.Stderr = os.Stderr
	events, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	skipped, err := relay(events)
	if err != nil {
		return err
	}
	if len(skipped) > 0 {
		fmt.Printf("\nSkipped:\n%s", strings.Join(skipped, ""))
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("go test: %w", err)
	}
	if noSkips && len(skipped) > 0 {
		return errors.New("no test may be skipped here")
	}
	return nil
}

// relay prints the output of packages and of failed tests, and returns that of skipped tests.
func relay(events io.Reader) (skipped []string, err error) {
	held := map[string]string{} // the output of the tests that are running
	for decoder := json.NewDecoder(events); decoder.More(); {
		var e struct{ Action, Package, Test, Output string }
		if err := decoder.Decode(&e); err != nil {
			return nil, err
		}
		test := e.Package + " " + e.Test
		switch {
		case e.Test == "" && e.Action == "fail":
			// A panic or a timeout leaves tests without a verdict.
			for _, name := range slices.Sorted(maps.Keys(held)) {
				if strings.HasPrefix(name, test) {
					fmt.Print(held[name])
				}
			}
		case e.Test == "" && e.Output != "PASS\n":
			fmt.Print(e.Output)
		case e.Action == "output" && !strings.HasPrefix(e.Output, "=== ") && e.Test != "":
			held[test] += e.Output
		case e.Action == "fail":
			fmt.Print(held[test])
			delete(held, test)
		case e.Action == "skip":
			skipped = append(skipped, e.Package+":\n"+held[test])
			delete(held, test)
		case e.Action == "pass":
			delete(held, test)
		}
	}
	return skipped, nil
}
