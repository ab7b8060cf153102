package rank

import "feeder/internal/spec"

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

func parseFeature(text string) (feature, error) {
	parsed, err := spec.ParseRankFeature(text)
	return feature{text: text, cross: parsed.Cross, operands: parsed.Operands}, err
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
