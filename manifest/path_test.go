package manifest_test

import (
	"fmt"
	"testing"

	"fairway.dev/fairway/manifest"
)

const service = `apiVersion: v1
kind: Service
metadata:
  name: web
  annotations: {example.com/my-key: a.b-c}
spec:
  ports:
    - {name: http, port: 80}
    - {name: a.b-c, port: 443}
`

func TestPathsReadAndWriteTheSameFields(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		`$.spec.ports[0].port`:                         "[80]",
		`.spec.ports[-1].port`:                         "[443]",
		`spec.ports[*].port`:                           "[80 443]",
		`{.spec.ports.[1].port}`:                       "[443]",
		`$..port`:                                      "[80 443]",
		`$.spec.ports[?(@.name=="http")].port`:         "[80]",
		`$.spec.ports[?(@.name == 'a.b-c')].port`:      "[443]",
		`$.spec.ports[?(@.port > 100)].name`:           "[a.b-c]",
		`$.metadata.annotations["example.com/my-key"]`: "[a.b-c]",
		`$.metadata.annotations.example\.com/my-key`:   "[a.b-c]",
		`$.status.loadBalancer.ingress[0].ip`:          "[]",
		`$.spec.ports[5]`:                              "[]",
	} {
		object := parse(t, service)[0].Object
		path, err := manifest.ParsePath(text)
		if err != nil {
			t.Error(err)
			continue
		}
		found := path.Get(object)
		if got := fmt.Sprint(found); got != want {
			t.Errorf("Get(%s) = %s, want %s", text, got, want)
		}
		if n, err := path.Set(object, int64(999)); n != len(found) || err != nil {
			t.Errorf("Set(%s) = %d, %v; want %d", text, n, err, len(found))
		}
		for _, value := range path.Get(object) {
			if value != int64(999) {
				t.Errorf("after Set(%s) it is %v", text, value)
			}
		}
	}
}

func TestSetAddsAMissingLastFieldAsACopy(t *testing.T) {
	t.Parallel()
	object := parse(t, service)[0].Object
	path, _ := manifest.ParsePath("$.spec.ports[*].extra")
	value := map[string]any{"a": "b"}
	if n, err := path.Set(object, value); n != 2 || err != nil {
		t.Fatal(n, err)
	}
	value["a"] = "changed"
	if got := fmt.Sprint(path.Get(object)); got != "[map[a:b] map[a:b]]" {
		t.Error(got)
	}
	_, err := path.Set(object, 1)
	wantFaults(t, err, "type int")
}

func TestAMalformedPathIsRefused(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"", "$", "$.a[", "$.a[?(@.b=)]"} {
		_, err := manifest.ParsePath(text)
		wantFaults(t, err, "invalid JSONPath")
	}
}
