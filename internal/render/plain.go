package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"fairway.dev/fairway/internal/yamldoc"
	"fairway.dev/fairway/manifest"
)

// buildPlain reads one file, or the YAML and JSON files in and below a folder.
func (j job) buildPlain() ([]manifest.Object, error) {
	root := j.Snapshot.Path
	if data, ok := j.Snapshot.Files[root]; ok {
		return manifest.Parse(j.show(root), data)
	}
	var all []manifest.Object
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(j.Snapshot.Files)) {
		inner, ok := under(name, root)
		if !ok || !yamldoc.HasExtension(name) || strings.Contains("/"+inner, "/.") || j.excludes(name) {
			continue
		}
		objects, err := manifest.Parse(j.show(name), j.Snapshot.Files[name])
		all, faults = append(all, objects...), append(faults, err)
		if len(all) > maxObjects {
			return nil, tooManyObjects(j.show(root))
		}
	}
	return all, yamldoc.Join(faults...)
}

const maxObjects = 50_000

func tooManyObjects(name string) error {
	return fmt.Errorf("%s: renders more than the limit of %d objects; split it into several sets", name, maxObjects)
}

func (j job) excludes(name string) bool {
	return slices.ContainsFunc(j.Exclude, func(excluded string) bool {
		_, inside := under(name, excluded)
		return inside || name == excluded
	})
}

// under returns name as seen from folder, and whether it lies below that folder.
func under(name, folder string) (string, bool) {
	if folder == "." || folder == "" {
		return name, true
	}
	return strings.CutPrefix(name, folder+"/")
}
