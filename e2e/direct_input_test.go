package e2e

import (
	"strings"
	"testing"

	"fairway.dev/fairway/internal/testbed"
)

func TestDirectBadInputSaysWhereAndWritesNothing(t *testing.T) {
	t.Parallel()
	const good = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: good\n"
	for name, tc := range map[string]struct {
		bad  string // a file beside a good one
		args []string
		code int
		says []string
	}{
		"syntax error":  {bad: "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n   x: b\n", code: 3, says: []string{"bad.yaml:5"}},
		"unknown field": {bad: "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndta: {a: b}\n", code: 3, says: []string{"bad.yaml:5", "dta", `"data"`}},
		"unknown kind":  {bad: "apiVersion: apps/v1\nkind: Deploymnet\nmetadata:\n  name: a\n", code: 3, says: []string{"bad.yaml:", "Deploymnet", "Deployment"}},
		"empty folder":  {args: []string{"-f", "empty"}, code: 3, says: []string{"empty"}},
		"no such file":  {args: []string{"-f", "absent.yaml"}, code: 3, says: []string{"absent.yaml"}},
		"wrong context": {args: []string{"--context", "sandbx-1"}, code: 3, says: []string{`no context "sandbx-1"`, `did you mean "sandbox-1"`}},
		"no kubeconfig": {args: []string{"--kubeconfig", "absent"}, code: 3, says: []string{"absent", "--kubeconfig"}},
		"wrong choice":  {args: []string{"--adopt", "some"}, code: 2, says: []string{"--adopt", "none, unowned, all"}},
		"no deadline":   {args: []string{"--timeout", "0"}, code: 2, says: []string{"--timeout"}},
		"unknown flag":  {args: []string{"--force"}, code: 2, says: []string{"--force"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newDirectShop(t, 0)
			cmd := s.command("apply", tc.args...)
			cmd.Dir = testbed.Dir(t, map[string]string{"app/good.yaml": good, "app/bad.yaml": tc.bad, "empty/README.md": "Nothing yet."})
			if len(tc.args) == 0 || tc.args[0] != "-f" {
				cmd.Args = append(cmd.Args, "-f", "app")
			}
			if r := cmd.Run(t).Exits(t, tc.code).Says(t, tc.says...); strings.Contains(r.Output, "skipped") {
				t.Errorf("the good object is in the way of the fault, in %s", r)
			}
			s.wantNoWrites(t)
		})
	}
}

func TestDirectUnreachableServerIsNamed(t *testing.T) {
	t.Parallel()
	s := newDirectShop(t, 0)
	s.Cut(t)
	s.apply(t, "v1").Exits(t, 3).Says(t, s.Name, strings.TrimPrefix(s.Config.Host, "https://"), "nothing was changed")
}

func TestDirectStandardInputServesEveryContext(t *testing.T) {
	t.Parallel()
	shops, both := shopOnTwoClusters(t)
	cmd := both.command("apply", append(shopContexts, "-f", "-")...)
	cmd.Stdin = "{apiVersion: v1, kind: ConfigMap, metadata: {name: piped}}"
	cmd.Run(t).Exits(t, 0)
	for _, s := range shops {
		if s.Get(t, "ConfigMap", s.ns, "piped") == nil {
			t.Errorf("%s lacks the object", s.Name)
		}
	}
}
