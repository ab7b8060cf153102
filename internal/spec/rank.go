package spec

import (
	"fmt"
	"regexp"
	"strings"
)

// RankFeature is the name of one of a ranker's inputs, taken apart.
type RankFeature struct {
	// Cross is overlap or dot. It is empty for a plain name, which is then the only operand.
	Cross    string
	Operands []string
}

var crossCall = regexp.MustCompile(`^(overlap|dot)\s*\((.*)$`)

// ParseRankFeature refuses a name that no version of the features could satisfy.
func ParseRankFeature(text string) (RankFeature, error) {
	f := RankFeature{Operands: []string{text}}
	if match := crossCall.FindStringSubmatch(text); match != nil {
		inside, closed := strings.CutSuffix(strings.TrimSpace(match[2]), ")")
		f = RankFeature{Cross: match[1], Operands: strings.Split(inside, ",")}
		for i := range f.Operands {
			f.Operands[i] = strings.TrimSpace(f.Operands[i])
		}
		if !closed || len(f.Operands) != 2 || f.Operands[0] == "" || f.Operands[1] == "" {
			return RankFeature{}, fmt.Errorf("feature %q is not of the form %s(user.COLUMN, item.COLUMN)", text, f.Cross)
		}
	}
	for _, name := range f.Operands {
		if name == "" || name == "item." || name == "user." || name == "recall." {
			return RankFeature{}, fmt.Errorf("feature %q lacks a name; write it as item.COLUMN, user.COLUMN or recall.PIPELINE", text)
		}
	}
	return f, nil
}
