package manifest_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"fairway.dev/fairway/manifest"
)

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	tree := fstest.MapFS{}
	for name, text := range files {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	dir := t.TempDir()
	if err := os.CopyFS(dir, tree); err != nil {
		t.Fatal(err)
	}
	return dir
}

func link(t *testing.T, target, name string) {
	t.Helper()
	if err := os.Symlink(target, name); err != nil {
		t.Fatal(err)
	}
}

func named(name string) string {
	return `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "` + name + `"}}`
}

func TestFoldersAreReadInOrder(t *testing.T) {
	t.Parallel()
	dir := folder(t, map[string]string{
		"b.YML": named("b"), "a.json": named("a"), "sub/c.yaml": named("c"), "comments.yaml": "# none\n",
		"README.md": "# Shop", ".github/ci.yaml": "on: push", "._a.yaml": "\x00",
	})
	link(t, "..", filepath.Join(dir, "sub", "up"))
	for want, recursive := range map[string]bool{"a b piped ": false, "a b c piped ": true} {
		objects, err := manifest.ReadFiles(t.Context(), []string{dir, "-"}, manifest.ReadOptions{Recursive: recursive, Stdin: strings.NewReader(named("piped"))})
		got := ""
		for _, o := range objects {
			got += o.GetName() + " "
		}
		if err != nil || got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestStrayFiles(t *testing.T) {
	t.Parallel()
	dir := folder(t, map[string]string{"a.yaml": named("a"), "values.yaml": "replicas: 2", "kustomization.yaml": "resources: [a.yaml]"})
	_, err := manifest.ReadFiles(t.Context(), []string{dir}, manifest.ReadOptions{})
	wantFaults(t, err, "kustomization.yaml:1: this is a kustomization", "-k "+dir, "values.yaml:1: this holds a chart's values", "--values")
}

func TestEmptyInput(t *testing.T) {
	t.Parallel()
	sound := folder(t, map[string]string{"a.yaml": named("a")})
	unreadable := folder(t, map[string]string{"a.yaml": named("a")})
	link(t, "gone", filepath.Join(unreadable, "b.yaml"))
	for path, want := range map[string]string{
		t.TempDir(): "holds no objects",
		folder(t, map[string]string{"a.yaml": "# later\n---\n"}): "holds no objects",
		folder(t, map[string]string{"sub/a.yaml": named("a")}):   "use -R",
		unreadable:                      "b.yaml: cannot read it",
		filepath.Join(sound, "no.yaml"): "no.yaml: cannot read it",
		"-":                             "stdin: holds no objects",
	} {
		objects, err := manifest.ReadFiles(t.Context(), []string{sound, path}, manifest.ReadOptions{Stdin: strings.NewReader("")})
		wantFaults(t, err, want)
		if objects != nil {
			t.Errorf("%s: part of the input was returned", path)
		}
	}
}
