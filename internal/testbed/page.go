package testbed

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Page checks that a generated page under docs/reference is fresh. With FAIRWAY_WRITE_PAGES set, it writes the page instead.
func Page(t testing.TB, name, content string) {
	t.Helper()
	path := filepath.Join(Root(), "docs", "reference", name)
	content = "<!-- Written by `make reference`. -->\n" + content
	if os.Getenv("FAIRWAY_WRITE_PAGES") != "" {
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if stored, err := os.ReadFile(path); err != nil || string(stored) != content {
		t.Errorf("docs/reference/%s is stale; run `make reference`", name)
	}
}

// Row returns a row of a Markdown table.
func Row(cells ...string) string {
	escape := strings.NewReplacer("|", `\|`, "\n", " ")
	for i, cell := range cells {
		cells[i] = escape.Replace(cell)
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}
