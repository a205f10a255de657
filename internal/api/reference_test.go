package api

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"

	"fairway.dev/fairway/internal/fleet"
	"fairway.dev/fairway/internal/testbed"
)

func TestTheReferenceHasEveryRoute(t *testing.T) {
	var page strings.Builder
	page.WriteString(`# HTTP API

Every route is under ` + "`" + Prefix + "`" + `, and needs a bearer token with at least the role shown.
` + "`" + Prefix + "/openapi.json`" + ` has the parameters, bodies and replies.

| Route | Role | Does |
|---|---|---|
`)
	paths := New(t.Context(), Options{}).huma.OpenAPI().Paths
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		item := paths[path]
		for _, op := range []*huma.Operation{item.Get, item.Post, item.Put, item.Patch, item.Delete} {
			if op != nil {
				page.WriteString(testbed.Row("`"+op.Method+" "+strings.TrimPrefix(path, Prefix)+"`", fmt.Sprint(op.Extensions[RoleExtension]), op.Summary))
			}
		}
	}
	page.WriteString("\n`/healthz`, `/readyz` and `/metrics` need no token. `POST /hooks/{app}` takes a [signed push](../sources.md) instead of one.\n")
	testbed.Page(t, "api.md", page.String())
}

func TestTheReferenceHasEveryConfigurationField(t *testing.T) {
	var page strings.Builder
	page.WriteString("# Configuration fields\n\nThe fields under `spec` of each kind. [Configuration](../configuration.md) says what they mean.\n")
	schemas := describe("").Components.Schemas
	for _, kind := range []reflect.Type{
		reflect.TypeFor[fleet.Application](), reflect.TypeFor[fleet.Channel](), reflect.TypeFor[fleet.Cluster](), reflect.TypeFor[fleet.Credential](),
		reflect.TypeFor[fleet.Environment](), reflect.TypeFor[fleet.Installation](), reflect.TypeFor[fleet.Notifier](),
	} {
		fmt.Fprintf(&page, "\n## %s\n\n| Field | Type |\n|---|---|\n", kind.Name())
		describeFields(&page, schemas, "", schemas.SchemaFromRef(schemas.Schema(kind, false, "").Properties["spec"].Ref))
	}
	testbed.Page(t, "configuration.md", page.String())
}

func describeFields(page *strings.Builder, schemas huma.Registry, prefix string, parent *huma.Schema) {
	for _, name := range slices.Sorted(maps.Keys(parent.Properties)) {
		field, path := parent.Properties[name], prefix+name
		if field.Items != nil {
			field, path = field.Items, path+"[]"
		}
		typeName := field.Type
		switch {
		case strings.HasSuffix(field.Ref, "/Selector"):
			typeName = "selector"
		case field.Ref != "":
			describeFields(page, schemas, path+".", schemas.SchemaFromRef(field.Ref))
			continue
		case len(field.Properties) > 0:
			describeFields(page, schemas, path+".", field)
			continue
		case len(field.Enum) > 0:
			typeName = "one of " + strings.ReplaceAll(strings.Trim(fmt.Sprint(field.Enum), "[]"), " ", ", ")
		case len(field.OneOf) > 0:
			typeName = "count or percentage"
		}
		page.WriteString(testbed.Row("`"+path+"`", typeName))
	}
}
