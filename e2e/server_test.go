package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"fairway.dev/fairway/internal/client"
	"fairway.dev/fairway/internal/testbed"
)

// A server is a `fairway serve` process with a data folder of its own.
type server struct {
	*testbed.Process
	dir   string
	url   string
	token string // the admin's
	flags []string
}

// startServer starts a server on a free port. It is killed when the test ends, and its log shown if that failed.
func startServer(t testing.TB, flags ...string) *server {
	t.Helper()
	s := &server{dir: filepath.Join(t.TempDir(), "data"), flags: flags}
	s.start(t)
	token, err := os.ReadFile(filepath.Join(s.dir, "admin-token"))
	if err != nil {
		t.Fatal(err)
	}
	s.token = strings.TrimSpace(string(token))
	return s
}

var listening = regexp.MustCompile(`listening on (\S+)\n`)

// start runs the server again after Kill or stop, with the same data and address.
func (s *server) start(t testing.TB) {
	t.Helper()
	address := "127.0.0.1:0"
	if _, previous, ok := strings.Cut(s.url, "://"); ok {
		address = previous
	}
	process := testbed.Command{Args: slices.Concat([]string{"serve", "--data", s.dir, "--listen", address}, s.flags)}.Start(t)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the server's log:\n%s", process.Output())
		}
	})
	process.WaitFor(t, "listening on ")
	s.Process, s.url = process, listening.FindStringSubmatch(process.Output())[1]
}

// stop ends the server gracefully.
func (s *server) stop(t testing.TB) {
	t.Helper()
	s.Signal(syscall.SIGTERM)
	s.Wait(t).Exits(t, 0)
}

// replica starts another server with the same key and flags, which must name a PostgreSQL database.
func (s *server) replica(t testing.TB) *server {
	t.Helper()
	r := &server{dir: t.TempDir(), token: s.token, flags: append(slices.Clone(s.flags), "--key-file", filepath.Join(s.dir, "key"))}
	r.start(t)
	return r
}

// command returns a command line that talks to this server.
func (s *server) command(args ...string) testbed.Command {
	return testbed.Command{Args: args, Env: []string{"FAIRWAY_SERVER=" + s.url, "FAIRWAY_TOKEN=" + s.token}}
}

func (s *server) run(t testing.TB, args ...string) testbed.Result {
	t.Helper()
	return s.command(args...).Run(t)
}

// as returns the same server, as seen with a new token. The flags are those of `token create`.
func (s *server) as(t testing.TB, name string, flags ...string) *server {
	t.Helper()
	other := *s
	other.token = strings.TrimSpace(s.run(t, append([]string{"token", "create", name}, flags...)...).Exits(t, 0).Stdout)
	return &other
}

// client is much cheaper than a process, for a test that polls.
func (s *server) client(t testing.TB) *client.Client {
	t.Helper()
	c, err := client.New(client.Options{Server: s.url, Token: s.token})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// addCluster adds a cluster and an environment of its name. The server's requests go through the link.
func (s *server) addCluster(t testing.TB, name string, link *testbed.Link, flags ...string) {
	t.Helper()
	s.tryAddCluster(t, name, link, flags...).Exits(t, 0)
}

func (s *server) tryAddCluster(t testing.TB, name string, link *testbed.Link, flags ...string) testbed.Result {
	t.Helper()
	return s.run(t, slices.Concat([]string{"cluster", "add", name, "--kubeconfig", link.Kubeconfig, "--context", link.Name}, flags)...)
}

// configure applies documents, and ends the test if they are refused.
func (s *server) configure(t testing.TB, documents string) {
	t.Helper()
	s.config(t, "apply", documents).Exits(t, 0)
}

// config runs `config apply` or `config diff` on documents.
func (s *server) config(t testing.TB, verb, documents string, flags ...string) testbed.Result {
	t.Helper()
	command := s.command(append([]string{"config", verb, "-f", "-"}, flags...)...)
	command.Stdin = documents
	return command.Run(t)
}
