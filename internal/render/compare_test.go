package render

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"fairway.dev/fairway/manifest"
)

func TestCompareShowsThatASecretChangedAndNoneOfItsValues(t *testing.T) {
	t.Parallel()
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	version := func(password string, pin int, extra string) []manifest.Object {
		objects, err := manifest.Parse("a.yaml", fmt.Appendf(nil, `
{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {password: %s, same: %s}, stringData: {pin: %d}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {url: "db://me:%s@db"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {short: zq}}
`, encoded(password), encoded("steady-value"), pin, password, extra))
		if err != nil {
			t.Fatal(err)
		}
		return objects
	}
	changes, err := Compare(version("old-password", 7311, "gone"), version("new-password", 7312, "added"))
	if err != nil {
		t.Fatal(err)
	}
	text := fmt.Sprint(changes)
	for _, want := range []string{"Secret added create", "Secret gone delete", "+  password: '*** (after)'", "   same: '***'", "+  url: db://me:***@db (after)"} {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
	for _, secret := range []string{"-password", encoded("old-password"), encoded("new-password"), encoded("steady-value"), "731", "zq"} {
		if strings.Contains(text, secret) {
			t.Errorf("%q shows in:\n%s", secret, text)
		}
	}
}
