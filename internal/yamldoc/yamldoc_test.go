package yamldoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// likeKubectl fails the test unless both readers give the same value, or both refuse.
func likeKubectl(t *testing.T, text string) {
	t.Helper()
	var want, got map[string]any
	wantErr := kubeyaml.Unmarshal([]byte(text), &want)
	docs, err := Parse("in.yaml", []byte(text))
	if len(docs) > 0 {
		got, _ = docs[0].Value.(map[string]any)
	}
	if diff := cmp.Diff(want, got); (err == nil) != (wantErr == nil) || err == nil && diff != "" {
		t.Errorf("%q: %v, kubectl: %v\n%s", text, err, wantErr, diff)
	}
}

func TestScalarsMeanWhatTheyMeanToKubectl(t *testing.T) {
	t.Parallel()
	for _, scalar := range strings.Split(`yes|No|on|OFF|y|n|yEs|~|null||0644|0o644|089|0x1F|0b101|-0b11|1_000|+5|1.0|1.5|1e3|.5|1.|12e4567|1.2.3|`+
		`2024-01-02|2024-01-02T03:04:05Z|12:30|9223372036854775807|9223372036854775808|.inf|.nan|"yes"|'010'|!!str 5|!!int "5"|!!float 5|`+
		`!!binary aGk=|!custom 5|=|<<|100m|1Gi`, "|") {
		likeKubectl(t, "value: "+scalar+"\n")
	}
	for _, key := range []string{"on", "y", "80", "0644", "1.5", "2024-01-02", `"on"`, `"<<"`} {
		likeKubectl(t, key+": value\n")
	}
}

func TestRandomNumbersMeanWhatTheyMeanToKubectl(t *testing.T) {
	t.Parallel()
	const alphabet = "00119+-._exo"
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		scalar := make([]byte, 1+random.IntN(5))
		for i := range scalar {
			scalar[i] = alphabet[random.IntN(len(alphabet))]
		}
		likeKubectl(t, "value: "+string(scalar)+"\n")
	}
}

var seeds = []string{
	"a: &x {b: [1, 2.5, yes], c: ~}\nd:\n  <<: *x\n  e: |\n    text\n--- # next\nitems:\n- f: !!binary aGk=\n- 'g'\n",
	"{\"a\": [1, {\"b\": \"\\u00e9\"}],\n \"items\": [null, {}]}\n{\"c\": 1e3}",
}

// wellBehaved checks that any text gives values that JSON can hold, and faults that lie in the file.
func wellBehaved(t *testing.T, data []byte) {
	docs, err := Parse("in.json", data)
	for _, doc := range docs {
		if _, err := json.Marshal(doc.Value); err != nil || doc.Line < 1 {
			t.Errorf("%q: line %d, %v", data, doc.Line, err)
		}
	}
	if fault, located := errors.AsType[*Error](err); err != nil && (!located || fault.Line > len(data)+1) {
		t.Errorf("%q: %v", data, err)
	}
}

func TestMangledFilesAreHandled(t *testing.T) {
	t.Parallel()
	pieces := bytes.Split([]byte("\n|\r|\t| |---|...|: |- |? |&x |*x|<<|!!|%|#|\"|'|{|}|[|]|,|\\|\x00|\xff\xfe|\uFEFF"), []byte("|"))
	random := rand.New(rand.NewPCG(3, 4))
	for i := range 10_000 {
		data := []byte(seeds[i%len(seeds)])
		for range 1 + random.IntN(3) {
			at := random.IntN(len(data))
			data = slices.Replace(data, at, min(len(data), at+random.IntN(4)), pieces[random.IntN(len(pieces))]...)
		}
		wellBehaved(t, data)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(wellBehaved)
}
