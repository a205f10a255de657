package render

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"fairway.dev/fairway/internal/fleet"
	"fairway.dev/fairway/internal/yamldoc"
	"fairway.dev/fairway/manifest"
)

// kustomizeSchema guards Kustomize's schema, which is a global that a kustomization can replace.
var kustomizeSchema sync.Mutex

func kustomizationIn(s fleet.Snapshot, folder string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if _, ok := s.Files[path.Join(folder, name)]; ok {
			return path.Join(folder, name)
		}
	}
	return ""
}

func isKustomization(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name))
}

func (j job) buildKustomization() ([]manifest.Object, error) {
	files := newSnapshotFS(j)
	kustomizeSchema.Lock()
	defer kustomizeSchema.Unlock()
	defer func() {
		if files.replacedSchema {
			openapi.ResetOpenAPI()
		}
	}()

	options := krusty.MakeDefaultOptions() // no plugins, and no files above a kustomization's folder
	options.Reorder = krusty.ReorderOptionUnspecified
	resources, err := krusty.MakeKustomizer(options).Run(files, path.Join(mount, j.Snapshot.Path))
	if files.refusal != nil {
		return nil, files.refusal
	}
	if err != nil {
		return nil, files.explain(err)
	}

	origins := files.origins()
	var objects []manifest.Object
	var faults []error
	for _, resource := range resources.Resources() {
		origin := origins.of(resource.GetKind(), resource.GetNamespace(), resource.GetName())
		text, err := resource.MarshalJSON()
		if err != nil {
			return nil, files.explain(err)
		}
		built, err := manifest.Parse(origin.Source.File, text)
		faults = append(faults, moveFaults(err, func(fault *yamldoc.Error) { fault.Line = origin.Source.Line }))
		for _, o := range built {
			origin.Unstructured = o.Unstructured
			objects = append(objects, origin)
		}
	}
	return objects, yamldoc.Join(faults...)
}

// moveFaults lets move change each located fault in err, and returns err.
func moveFaults(err error, move func(*yamldoc.Error)) error {
	if many, ok := err.(interface{ Unwrap() []error }); ok {
		for _, one := range many.Unwrap() {
			_ = moveFaults(one, move)
		}
	} else if fault, ok := errors.AsType[*yamldoc.Error](err); ok {
		move(fault)
	}
	return err
}

// mount is where Kustomize sees the snapshot. It is not the root, where ".." would lead back in.
const mount = "/fairway-snapshot"

// A snapshotFS shows Kustomize a snapshot and nothing else, and notes what it reads.
// The library's own file system in memory refuses names that hold a space.
type snapshotFS struct {
	filesys.FileSystem // an empty one, for the methods that a build does not call
	job
	folders        map[string]bool
	resources      map[string]bool // paths that a kustomization lists as resources
	read           []string
	refusal        error
	replacedSchema bool
}

func newSnapshotFS(j job) *snapshotFS {
	s := &snapshotFS{FileSystem: filesys.MakeFsInMemory(), job: j, folders: map[string]bool{}, resources: map[string]bool{}}
	for name := range j.Snapshot.Files {
		for folder := path.Dir(path.Join(mount, name)); !s.folders[folder] && folder != "/"; folder = path.Dir(folder) {
			s.folders[folder] = true
		}
	}
	return s
}

func (s *snapshotFS) file(name string) (string, bool) {
	inner, ok := under(path.Clean(filepath.ToSlash(name)), mount)
	_, exists := s.Snapshot.Files[inner]
	return inner, ok && exists
}

func (s *snapshotFS) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	name = filepath.Clean(name)
	if s.folders[filepath.ToSlash(name)] {
		return filesys.ConfirmedDir(name), "", nil
	}
	if _, ok := s.file(name); ok {
		return filesys.ConfirmedDir(filepath.Dir(name)), filepath.Base(name), nil
	}
	if _, inside := under(filepath.ToSlash(name), mount); !inside {
		return "", "", fmt.Errorf("%q is outside the source", filepath.Base(name))
	}
	return "", "", fmt.Errorf("%s: no such file or folder", name)
}

func (s *snapshotFS) ReadFile(name string) ([]byte, error) {
	inner, ok := s.file(name)
	if !ok {
		return nil, fs.ErrNotExist
	}
	if isKustomization(inner) {
		// Kustomize takes a failed read for a missing file, so the cause is kept aside.
		if s.refusal = cmp.Or(s.refusal, s.admit(inner)); s.refusal != nil {
			return nil, s.refusal
		}
	}
	s.read = append(s.read, inner)
	if s.resources[inner] {
		// Of a file in UTF-16, Kustomize would read the first object and silently drop the rest.
		return yamldoc.Text(s.Snapshot.Files[inner]), nil
	}
	return s.Snapshot.Files[inner], nil
}

// remote matches what Kustomize would fetch.
var remote = regexp.MustCompile(`(?i)^(git::|[a-z][a-z0-9+.-]*://|[a-z][a-z0-9-]*@|github\.com[/:])`)

// admit refuses a kustomization that needs the network or another program.
func (s *snapshotFS) admit(name string) error {
	docs, err := yamldoc.ParseLenient(s.show(name), s.Snapshot.Files[name])
	if err != nil || len(docs) == 0 {
		return err
	}
	refuse := func(field, message string) error {
		return &yamldoc.Error{File: s.show(name), Line: docs[0].Lines.Find(field), Message: field + ": " + message}
	}
	fields, _ := docs[0].Value.(map[string]any)
	for key, value := range fields {
		list, _ := value.([]any)
		switch strings.ToLower(key) { // Kustomize ignores the case of keys
		case "openapi":
			s.replacedSchema = true
		case "helmcharts", "helmchartinflationgenerator":
			if len(list) > 0 {
				return refuse(key, "not supported, since it runs the helm program; deploy the chart itself, and change it with values or patches")
			}
		case "resources", "bases", "components", "crds", "configurations", "generators", "transformers", "validators":
			for i, item := range list {
				text, _ := item.(string)
				s.resources[path.Join(path.Dir(name), text)] = true
				if remote.MatchString(text) {
					return refuse(fmt.Sprintf("%s[%d]", key, i), "a remote address cannot be fetched while rendering; copy its files into the source")
				}
			}
		}
	}
	return nil
}

var (
	// Kustomize wraps an error once for each base, and first tries every folder as a file.
	kustomizeNoise = regexp.MustCompile(`accumulating resources( from '[^']*')?: |accumulation err='[^\n]*? must resolve to a file': |recursed accumulation of path '[^']*': |': must build at directory: .*`)
	// It also quotes whole settings, patches, lists of literals, lines and objects.
	kustomizeQuotes = regexp.MustCompile(`(?s) with config: \x60.*\n\x60|\[patch: \\*".*"\]|literal sources \[.*|line \[\d.*| in object .*| map\[.*`)
)

// explain rewrites an error of Kustomize: it says where, and shows no secret.
func (s *snapshotFS) explain(err error) error {
	at, message := kustomizationIn(s.Snapshot, s.Snapshot.Path), err.Error()
	if len(s.read) > 0 {
		// A fault in a file stops the build there, and our own reader knows its line.
		last := s.read[len(s.read)-1]
		if isKustomization(last) {
			at = last
		} else if _, fault := manifest.Parse(s.show(last), s.Snapshot.Files[last]); fault != nil && strings.Contains(message, "resources from '") && strings.Contains(message, path.Base(last)) {
			return fault
		}
	}
	message = kustomizeQuotes.ReplaceAllStringFunc(message, func(quoted string) string {
		switch {
		case strings.HasPrefix(quoted, "literal"):
			return "each literal must be KEY=VALUE"
		case strings.HasPrefix(quoted, "line"):
			return "not UTF-8 text; save the file as UTF-8"
		case strings.HasPrefix(quoted, "[patch"):
			return "a patch written in place"
		}
		return ""
	})
	message = strings.TrimPrefix(kustomizeNoise.ReplaceAllString(message, ""), "accumulation err='")
	message = strings.NewReplacer(mount+"/", strings.TrimPrefix(s.show(".")+"/", "./"), mount, s.show(".")).Replace(message)
	if strings.Contains(message, "external plugins disabled") {
		message = "it uses a plugin, and Fairway runs none; build it with kustomize, and deploy the result as plain YAML"
	}
	return fmt.Errorf("%s: %s", s.show(at), redact(message, s.secrets()))
}

func (s *snapshotFS) secrets() (secrets []string) {
	for _, name := range s.read {
		docs, _ := yamldoc.ParseLenient(name, s.Snapshot.Files[name]) // what does not parse is not quoted
		for _, doc := range docs {
			fields, _ := doc.Value.(map[string]any)
			secrets = append(secrets, secretsIn(fields)...)
			for _, literal := range textsIn(fields["secretGenerator"]) {
				_, value, _ := strings.Cut(literal, "=")
				secrets = append(secrets, value)
			}
		}
	}
	return secrets
}
