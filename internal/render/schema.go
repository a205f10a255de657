package render

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"fairway.dev/fairway/internal/yamldoc"
)

// checkSchemas holds values to the values.schema.json of a chart and of its subcharts.
func (j job) checkSchemas(c *chart.Chart, values map[string]any, prefix string) error {
	var faults []error
	if c.Schema != nil {
		file := j.showInChart(c.ChartFullPath() + "/values.schema.json")
		for _, fault := range validate(c.Schema, values, prefix, schemaLoader{trusted: j.Trusted}) {
			faults = append(faults, fmt.Errorf("%s: %s", file, fault))
		}
	}
	for _, sub := range c.Dependencies() {
		if inner, ok := values[sub.Name()].(map[string]any); ok {
			faults = append(faults, j.checkSchemas(sub, inner, prefix+"."+sub.Name()))
		}
	}
	return yamldoc.Join(faults...)
}

func validate(text []byte, values map[string]any, prefix string, loader jsonschema.URLLoader) []string {
	const url = "file:///values.schema.json"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(loader)
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err == nil {
		err = compiler.AddResource(url, document)
	}
	if err != nil {
		return []string{"invalid JSON: " + err.Error()}
	}
	schema, err := compiler.Compile(url)
	if err != nil {
		return []string{err.Error()}
	}
	err = schema.Validate(values)
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		faults := violations(invalid, prefix)
		slices.Sort(faults)
		return slices.Compact(faults)
	} else if err != nil {
		return []string{err.Error()}
	}
	return nil
}

// violations words the leaves of a validation error, without the values: any of them may be a password.
func violations(e *jsonschema.ValidationError, prefix string) (faults []string) {
	for _, cause := range e.Causes {
		faults = append(faults, violations(cause, prefix)...)
	}
	if len(faults) > 0 {
		return faults
	}
	var text string
	switch k := e.ErrorKind.(type) {
	case *kind.Pattern:
		text = fmt.Sprintf("does not match the pattern %q", k.Want)
	case *kind.Format:
		text = "is not a valid " + k.Want
	default:
		text = k.LocalizedString(message.NewPrinter(language.English))
	}
	return []string{strings.Join(append([]string{"values" + prefix}, e.InstanceLocation...), ".") + ": " + text}
}

// A schemaLoader follows a schema's references to other documents.
type schemaLoader struct{ trusted bool }

func (l schemaLoader) Load(url string) (any, error) {
	if strings.HasPrefix(url, "urn:") {
		return true, nil // Helm, too, lets anything pass for a URN
	}
	if !l.trusted {
		return nil, errors.New("the server follows no reference to a file or URL; put that part into the schema itself")
	}
	web := &commonutil.HTTPURLLoader{Timeout: 15 * time.Second}
	return jsonschema.SchemeURLLoader{"file": jsonschema.FileLoader{}, "http": web, "https": web}.Load(url)
}
