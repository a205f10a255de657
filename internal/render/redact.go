package render

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
)

// shortestSecret is the length below which a value would match ordinary words.
const shortestSecret = 4

// redact masks values in text, be they plain, quoted or in base64.
func redact(text string, values []string) string {
	var forms []string
	for _, value := range values {
		if len(value) >= shortestSecret {
			quoted := strconv.Quote(value)
			forms = append(forms, value, quoted[1:len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(value)))
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	for _, form := range forms {
		text = strings.ReplaceAll(text, form, "***")
	}
	return text
}

// textsIn returns the strings among a value's leaves that are long enough to redact.
func textsIn(value any) (texts []string) {
	switch value := value.(type) {
	case string:
		if len(value) >= shortestSecret {
			texts = []string{value}
		}
	case []any:
		for _, item := range value {
			texts = append(texts, textsIn(item)...)
		}
	case map[string]any:
		for _, item := range value {
			texts = append(texts, textsIn(item)...)
		}
	}
	return texts
}

// secretsIn returns the values of a Secret, or of a list of them, as written and decoded.
func secretsIn(object map[string]any) (secrets []string) {
	items, _ := object["items"].([]any)
	for _, item := range items {
		fields, _ := item.(map[string]any)
		secrets = append(secrets, secretsIn(fields)...)
	}
	if object["kind"] != "Secret" {
		return secrets
	}
	for _, encoded := range textsIn(object["data"]) {
		secrets = append(secrets, encoded)
		if plain, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			secrets = append(secrets, string(plain))
		}
	}
	return append(secrets, textsIn(object["stringData"])...)
}
