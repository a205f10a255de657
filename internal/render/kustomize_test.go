package render

import (
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestKustomizedObjectsKeepTheirOrigin(t *testing.T) {
	t.Parallel()
	in := inputOf(files{
		"base/kustomization.yaml": "resources: [my objects.yaml]",
		"base/my objects.yaml":    configMap("web") + "---\n" + deployment,
		"app/kustomization.yaml": `resources: [../base]
namePrefix: prod-
patches: [{path: more.yaml}]
configMapGenerator:
  - name: settings
    literals: [a=b]
    options: {disableNameSuffixHash: true}
`,
		"app/more.yaml": "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 3}}",
	})
	in.Dir = "deploy"
	out := mustRender(t, in, Target{})
	want(t, namesOf(out), "prod-settings prod-web prod-web")
	want(t, out.Objects[0].Source, "deploy/app/kustomization.yaml:5")
	want(t, out.Objects[1].Source, "deploy/base/my objects.yaml:1")
	want(t, out.Objects[2].Locate("spec.replicas"), "deploy/base/my objects.yaml:12")
	if replicas := out.Objects[2].Object["spec"].(map[string]any)["replicas"]; replicas != int64(3) {
		t.Errorf("replicas is %#v", replicas)
	}
}

func TestAKustomizationsFaultsSayWhereAndShowNoSecret(t *testing.T) {
	t.Parallel()
	for kustomization, text := range map[string]string{
		"resources: [absent.yaml]":         "app/absent.yaml: no such file",
		"resources: [broken.yaml]":         "app/broken.yaml:2: invalid YAML",
		"resources: [nameless.yaml]":       "app/nameless.yaml:1: Secret: metadata.name is missing",
		"resources: [../../../up]":         "outside the source",
		"resources: [a\nb: c":              "app/kustomization.yaml:",
		"resourcez: []":                    `unknown field "resourcez"`,
		"helmCharts: [{name: redis}]":      "app/kustomization.yaml:1: helmCharts: not supported",
		"generators: [plugin.yaml]":        "Fairway runs none",
		"patches: [{path: nameless.yaml}]": "nameless.yaml",
		"secretGenerator: [{name: a, literals: [password=hunter2, hunter2]}]": "KEY=VALUE",
		"secretGenerator: [{name: a, envs: [secret.env]}]":                    "secret.env",
		"patches: [{patch: 'stringData: {password: hunter2}'}]":               "a patch written in place",
	} {
		_, err := Local(t.Context(), inputOf(files{
			"app/kustomization.yaml": kustomization,
			"app/broken.yaml":        "a: b\n c: hunter2\n",
			"app/nameless.yaml":      "apiVersion: v1\nkind: Secret\nstringData: {password: hunter2}\n",
			"app/secret.env":         "password=hunter2\xff\n",
			"app/plugin.yaml":        "{apiVersion: example.com/v1, kind: Generator, metadata: {name: a}}",
		}), Target{})
		wantRefusal(t, err, text)
	}
}

func TestAResourceInUTF16LosesNoObject(t *testing.T) {
	t.Parallel()
	text, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(configMap("a") + "---\n" + configMap("b"))
	want(t, namesOf(mustRender(t, inputOf(files{"app/kustomization.yaml": "resources: [all.yaml]", "app/all.yaml": text}), Target{})), "a b")
}
