package rank

import (
	"fmt"
	"regexp"
	"strings"
)

// The crosses, which are features computed from two others.
const (
	overlap = "overlap"
	dot     = "dot"
)

// feature is one input of a ranker.
type feature struct {
	text string
	// cross is empty for a plain name, which is then the only operand.
	cross    string
	operands []string
	// categories has each category's text at the place of its code. It is nil for a number.
	categories []string
}

var call = regexp.MustCompile(`^(overlap|dot)\s*\((.*)$`)

func parseFeature(text string) (feature, error) {
	match := call.FindStringSubmatch(text)
	if match == nil {
		if text == "" || text == "item." || text == "user." || text == "recall." {
			return feature{}, fmt.Errorf("feature %q lacks a name; write it as item.COLUMN, user.COLUMN or recall.PIPELINE", text)
		}
		return feature{text: text, operands: []string{text}}, nil
	}
	inside, closed := strings.CutSuffix(strings.TrimSpace(match[2]), ")")
	operands := strings.Split(inside, ",")
	for i := range operands {
		operands[i] = strings.TrimSpace(operands[i])
	}
	if !closed || len(operands) != 2 || operands[0] == "" || operands[1] == "" {
		return feature{}, fmt.Errorf("feature %q is not of the form %s(user.COLUMN, item.COLUMN)", text, match[1])
	}
	return feature{text: text, cross: match[1], operands: operands}, nil
}

func parseFeatures(texts []string) ([]feature, error) {
	features := make([]feature, len(texts))
	for i, text := range texts {
		var err error
		if features[i], err = parseFeature(text); err != nil {
			return nil, err
		}
	}
	return features, nil
}
