package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"fairway.dev/fairway/internal/testbed"
	"fairway.dev/fairway/internal/testbed/upstream"
	"fairway.dev/fairway/manifest"
)

func renderInputs(t *testing.T) string {
	t.Helper()
	return testbed.Dir(t, map[string]string{
		"chart/Chart.yaml":  "{apiVersion: v2, name: shop, version: 1.0.0}",
		"chart/values.yaml": "{big: 10000000, gone: here, nested: {kept: 1, over: 1}}",
		"chart/templates/all.yaml": `apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}
data:
  {{- range $key, $value := .Values }}
  {{ $key }}: {{ printf "%T %v" $value $value | quote }}
  {{- end }}
  kube: {{ .Capabilities.KubeVersion.Version }} {{ .Capabilities.APIVersions.Has "extra.test/v1" }}
  block: |
    {{ "no line break after it" -}}`,
		"values.yaml":                "nested: {over: 2}\ncount: 20000000\n---\nflag: yes\n",
		"motd":                       "hello\n",
		"base/kustomization.yaml":    "resources: [web.yaml]\nconfigMapGenerator: [{name: settings, literals: [mode=yes]}]",
		"base/web.yaml":              "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec:\n  containers: [{name: web, image: web, envFrom: [{configMapRef: {name: settings}}]}]\n",
		"overlay/kustomization.yaml": "resources: [../base]\nnamespace: prod\nnamePrefix: prod-\nlabels: [{pairs: {tier: prod}}]\nimages: [{name: web, newTag: '1.10'}]",
	})
}

func wantSameObjects(t *testing.T, want, got string) {
	t.Helper()
	read := func(text string) (all []map[string]any) {
		objects, err := manifest.Parse("output", []byte(text))
		if err != nil || len(objects) == 0 {
			t.Fatalf("%v in:\n%s", err, text)
		}
		for _, o := range objects {
			all = append(all, o.Object)
		}
		return all
	}
	if diff := cmp.Diff(read(want), read(got)); diff != "" {
		t.Error(diff)
	}
}

func TestRenderGivesWhatHelmTemplateGives(t *testing.T) {
	t.Parallel()
	dir := renderInputs(t)
	flags := []string{
		"-n", "prod", "--kube-version", "1.35.2", "--api-versions", "extra.test/v1", "--values", filepath.Join(dir, "values.yaml"),
		"--set-literal", `literal=a,b\c`, "--set-string", "text=1,order=string", "--set", "number=20000000,gone=null,list={a,2},order=typed",
		"--set-json", `{"nested": {"json": 3}}`, "--set-json", `deep.x=[1.5]`, "--set-file", "file=" + filepath.Join(dir, "motd"),
	}
	want := peer(t, filepath.Join(dir, "no-kubeconfig"), "helm", append([]string{"template", "shop", filepath.Join(dir, "chart")}, flags...)...)
	wantSameObjects(t, want, testbed.Command{Dir: dir, Args: append([]string{"render", "shop", "--chart", "chart"}, flags...)}.Run(t).Exits(t, 0).Stdout)
}

func TestRenderGivesWhatKustomizeBuildGives(t *testing.T) {
	t.Parallel()
	dir := renderInputs(t)
	want := peer(t, filepath.Join(dir, "no-kubeconfig"), "kustomize", "build", filepath.Join(dir, "overlay"))
	for _, format := range []string{"text", "json"} {
		wantSameObjects(t, want, testbed.Command{Dir: dir, Args: []string{"render", "shop", "-k", "overlay", "-o", format}}.Run(t).Exits(t, 0).Stdout)
	}
}

func TestRenderTakesAChartFromWhereverItIs(t *testing.T) {
	t.Parallel()
	files := map[string]string{"templates/a.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: 'version-{{ .Chart.Version }}'}}"}
	old, newest := upstream.Package(t, "shop", "1.0.0", files), upstream.Package(t, "shop", "2.0.0", files)
	repository, registry := upstream.NewChartRepository(t, upstream.Options{Password: "open-sesame"}, old, newest), upstream.NewRegistry(t, upstream.Options{})
	registry.Push(t, old)
	dir := testbed.Dir(t, map[string]string{
		"shop.tgz":          string(old.Archive),
		"repositories.yaml": "repositories: [{name: ours, url: '" + repository.URL + "', username: me, password: open-sesame}]",
	})
	for flags, want := range map[string]string{
		"--chart shop.tgz":                                          "version-1.0.0",
		"--chart ours/shop":                                         "version-2.0.0",
		"--chart " + registry.Repository + "/shop":                  "version-1.0.0",
		"--chart shop --chart-version 1.x --repo " + repository.URL: "version-1.0.0",
	} {
		testbed.Command{
			Dir: dir, Args: strings.Fields("render shop " + flags), Env: []string{"HELM_REPOSITORY_CONFIG=" + filepath.Join(dir, "repositories.yaml")},
		}.Run(t).Exits(t, 0).Says(t, want)
	}
}

func TestRenderSaysWhatIsWrongWithItsFlags(t *testing.T) {
	t.Parallel()
	dir := renderInputs(t)
	for flags, want := range map[string]struct {
		code int
		says string
	}{
		"":                                    {2, "give -f, -k or --chart"},
		"-f base/web.yaml -k base":            {2, "only one of"},
		"-k base --set a=b":                   {2, "--set goes with --chart"},
		"-k base --image web":                 {2, "NAME:TAG"},
		"--chart chart --set key=a,hunter2":   {2, "--set key: cannot be set"},
		"--chart chart --values absent.yaml":  {3, "absent.yaml: cannot read it"},
		"--chart chart --release-name Shop":   {3, "release name"},
		"--chart ./absent":                    {3, "no such file"},
		"--chart base":                        {3, "use -k"},
		"-k chart":                            {3, "use --chart"},
		"-f base":                             {3, "-k base"},
		"-f base/web.yaml --image webb:1.4.1": {3, `did you mean "web"`},
	} {
		result := testbed.Command{Dir: dir, Args: strings.Fields("render shop " + flags)}.Run(t).Exits(t, want.code).Says(t, want.says)
		if result.Stdout != "" || strings.Contains(result.Output, "hunter2") {
			t.Errorf("it printed objects or a value:\n%s", result)
		}
	}
}
