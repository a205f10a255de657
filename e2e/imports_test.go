package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"fairway.dev/fairway/internal/testbed"
)

// layers lists the packages from the top down. One may import its own layer and those below.
// A folder's subfolders count as that folder.
var layers = [][]string{
	{"cmd", "examples"},
	{"internal/cli"},
	{"internal/server"},
	{"internal/client", "internal/api", "internal/web"},
	{"internal/catalog", "internal/controller", "internal/clusters", "internal/auth"},
	{"internal/rollout", "internal/store", "internal/source", "internal/render", "apply"},
	{"internal/fleet", "health", "manifest"},
	{"internal/yamldoc", "internal/spell"},
}

// forbidden holds what the layers would allow, and the design does not.
var forbidden = map[string][]string{
	// The public packages know nothing of releases, SQL or printing.
	"apply":    {"internal/fleet", "internal/rollout", "internal/store", "internal/source", "internal/render", "database/sql", "github.com/spf13/cobra", "helm.sh"},
	"health":   {"internal/fleet"},
	"manifest": {"internal/fleet"},
	// The nouns and the planner do no I/O.
	"internal/fleet":   {"database/sql", "net/http", "os/exec", "k8s.io/client-go/dynamic"},
	"internal/rollout": {"database/sql", "net/http", "os", "internal/store", "internal/source", "internal/render", "apply"},
	// The command line reaches a server through its API alone.
	"internal/client": {"internal/store", "internal/catalog", "internal/controller"},
}

const module = "fairway.dev/fairway/"

func within(path, folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") }

func layerOf(path string) int {
	return slices.IndexFunc(layers, func(layer []string) bool {
		return slices.ContainsFunc(layer, func(folder string) bool { return within(path, folder) })
	})
}

func TestImportsPointOneWay(t *testing.T) {
	t.Parallel()
	list := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
	list.Dir = testbed.Root()
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		from := strings.TrimPrefix(paths[0], module)
		// Packages for tests stand outside the layers, so the product cannot import them.
		if within(from, "e2e") || within(from, "internal/testbed") || strings.HasSuffix(from, "test") {
			continue
		}
		if layerOf(from) < 0 {
			t.Errorf("%s is in no layer: add it to this test", from)
		}
		for _, path := range paths[1:] {
			to, ours := strings.CutPrefix(path, module)
			if ours && layerOf(to) < layerOf(from) {
				t.Errorf("%s imports %s, which is not below it", from, to)
			}
			for folder, banned := range forbidden {
				if within(from, folder) && slices.ContainsFunc(banned, func(b string) bool { return within(to, b) }) {
					t.Errorf("%s must not import %s", from, to)
				}
			}
		}
	}
}
