package trees

import (
	"encoding/json"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// section has the key=value lines of a LightGBM file's header, or of one tree.
type section map[string]string

func parseLightGBM(text string) (*Model, error) {
	body, tail, _ := strings.Cut(text, "\nend of trees")
	parameters, pandas, complete := strings.Cut(tail, "\nend of parameters")
	if !complete {
		return nil, damaged(`it stops before "end of parameters"`)
	}
	var sections []section
	for part := range strings.SplitSeq(body, "\nTree=") {
		s := section{}
		// The first line is the word "tree", or a tree's number.
		_, fields, _ := strings.Cut(part, "\n")
		for line := range strings.Lines(fields) {
			key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
			s[key] = value
		}
		sections = append(sections, s)
	}
	header, trees := sections[0], sections[1:]
	m, err := lightGBMHeader(header, len(trees))
	if err != nil {
		return nil, err
	}
	if err := refuseNewLightGBMFields(header, trees); err != nil {
		return nil, err
	}
	weight := 1.0
	if _, forest := header["average_output"]; forest {
		weight /= float64(len(trees))
	}
	b := newBuilder(m)
	for i, s := range trees {
		if s["is_linear"] == "1" {
			return nil, unsupported("a model of linear trees", "train it without linear_tree")
		}
		tree, err := lightGBMTree(s)
		if err == nil {
			err = b.add(tree, weight)
		}
		if err != nil {
			return nil, damaged("tree %d: %v", i, err)
		}
	}
	if err := m.placePandasCategories(strings.TrimSpace(pandas), categoricalFeatures(header, parameters)); err != nil {
		return nil, err
	}
	return m, nil
}

func lightGBMHeader(header section, trees int) (*Model, error) {
	if version := header["version"]; version != "v3" && version != "v4" {
		return nil, unsupported("LightGBM's format "+strconv.Quote(version), "save the model with LightGBM 3 or 4")
	}
	if header["num_class"] == "" || header["num_tree_per_iteration"] == "" {
		return nil, damaged("it lacks num_class or num_tree_per_iteration")
	}
	if header["num_class"] != "1" || header["num_tree_per_iteration"] != "1" {
		return nil, unsupported("a multiclass model", oneScore)
	}
	if sizes, ok := header["tree_sizes"]; trees == 0 || ok && len(words(sizes)) != trees {
		return nil, damaged("it has %d trees, and tree_sizes lists %d", trees, len(words(sizes)))
	}
	names := words(header["feature_names"])
	if len(names) > maxFeatures {
		return nil, tooManyFeatures()
	}
	if len(names) == 0 || header["max_feature_idx"] != strconv.Itoa(len(names)-1) {
		return nil, damaged("it names %d features, and max_feature_idx is %q", len(names), header["max_feature_idx"])
	}
	m := &Model{Unnamed: true, Underscored: true}
	for i, name := range names {
		m.Features = append(m.Features, Feature{Name: name})
		m.Unnamed = m.Unnamed && name == "Column_"+strconv.Itoa(i)
	}
	var err error
	m.link, err = lightGBMLink(header["objective"])
	return m, err
}

// words splits at plain spaces only, since a feature's name may hold any other kind.
func words(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ' ' })
}

func lightGBMLink(objective string) (func(float64) float64, error) {
	name, options, _ := strings.Cut(objective, " ")
	switch name {
	case "", "custom", "lambdarank", "rank_xendcg":
		return identity, nil
	case "regression", "regression_l1", "huber", "fair", "quantile", "mape":
		if slices.Contains(words(options), "sqrt") {
			return func(x float64) float64 { return x * math.Abs(x) }, nil
		}
		return identity, nil
	case "poisson", "gamma", "tweedie":
		return math.Exp, nil
	case "cross_entropy":
		return sigmoid, nil
	case "cross_entropy_lambda":
		return func(x float64) float64 { return math.Log1p(math.Exp(x)) }, nil
	case "binary":
		slope, err := strconv.ParseFloat(strings.TrimPrefix(options, "sigmoid:"), 64)
		if err != nil || !(slope > 0) {
			return nil, damaged("the objective %q has no valid sigmoid", objective)
		}
		return func(x float64) float64 { return sigmoid(slope * x) }, nil
	}
	return nil, unsupported("LightGBM's objective "+strconv.Quote(name), "train for regression, binary classification or ranking")
}

var categoricalParameter = regexp.MustCompile(`\[categorical_feature: ([0-9,]*)\]`)

// categoricalFeatures has, for each feature that is split by category, the highest code seen in training.
func categoricalFeatures(header section, parameters string) map[int]int {
	highest := map[int]int{}
	// A feature that training found useless is only in the parameters.
	if match := categoricalParameter.FindStringSubmatch(parameters); match != nil {
		for text := range strings.SplitSeq(match[1], ",") {
			if feature, err := strconv.Atoi(text); err == nil {
				highest[feature] = -1
			}
		}
	}
	for feature, info := range words(header["feature_infos"]) {
		if strings.HasPrefix(info, "[") {
			continue
		}
		for text := range strings.SplitSeq(info, ":") {
			if code, err := strconv.Atoi(text); err == nil {
				highest[feature] = max(highest[feature], code)
			}
		}
	}
	return highest
}

// placePandasCategories reads the last line, which has a list for each column that pandas held as
// categories but does not name them. They are placed only if they pair off with the categorical features.
func (m *Model) placePandasCategories(line string, highest map[int]int) error {
	if line == "" {
		return nil
	}
	var lists []Categories
	text, ok := strings.CutPrefix(line, "pandas_categorical:")
	if !ok || json.Unmarshal([]byte(text), &lists) != nil {
		return damaged("its last line is not a whole pandas_categorical")
	}
	m.Coded = len(lists)
	features := slices.Sorted(maps.Keys(highest))
	if len(features) != len(lists) {
		return nil
	}
	for i, feature := range features {
		if feature >= len(m.Features) || highest[feature] >= len(lists[i]) {
			return nil
		}
	}
	for i, feature := range features {
		m.Features[feature].Categories = lists[i]
	}
	return nil
}
