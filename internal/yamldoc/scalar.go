package yamldoc

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// scalar gives a scalar the meaning that it has to kubectl, which reads YAML 1.1
// and sends JSON. The parser's own reading is YAML 1.2, where "yes" is text.
func scalar(n *yaml.Node) (any, error) {
	if n.Style == 0 {
		return plain(n.Value)
	}
	if n.Style&yaml.TaggedStyle == 0 {
		return n.Value, nil
	}
	switch n.Tag {
	case "!!binary":
		data, err := base64.StdEncoding.DecodeString(n.Value)
		if err != nil {
			return nil, errors.New("a !!binary value is not base64")
		}
		return string(data), nil
	case "!!bool", "!!int", "!!float", "!!null":
		value, err := plain(n.Value)
		if _, text := value.(string); text {
			return nil, fmt.Errorf("the value does not fit its tag %s", n.Tag)
		}
		return value, err
	}
	return n.Value, nil
}

var decimal = regexp.MustCompile(`^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$`)

func plain(text string) (any, error) {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil, nil
	case "y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return true, nil
	case "n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return false, nil
	case ".nan", ".NaN", ".NAN", ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF", "-.inf", "-.Inf", "-.INF":
		return nil, errors.New("JSON has no infinite or undefined numbers; quote the value")
	}
	if strings.IndexByte("+-.0123456789", text[0]) < 0 {
		return text, nil
	}
	digits := text
	if text[0] != '.' {
		digits = strings.ReplaceAll(text, "_", "")
	}
	if i, err := strconv.ParseInt(digits, 0, 64); err == nil {
		return i, nil
	}
	if text[0] != '.' && !decimal.MatchString(digits) {
		return text, nil
	}
	f, err := strconv.ParseFloat(digits, 64)
	if err != nil { // also when out of range, as a commit hash such as 12e4567 is
		return text, nil
	}
	if f == math.Trunc(f) && math.Abs(f) < math.MaxInt64 { // JSON writes 1.0 as 1
		return int64(f), nil
	}
	return f, nil
}
