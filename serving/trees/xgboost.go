package trees

import (
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

func parseXGBoost(data []byte) (*Model, error) {
	var file xgbFile
	if err := json.Unmarshal(quoteNonFinite(data), &file); err != nil {
		return nil, damaged("%v", err)
	}
	learner := &file.Learner
	booster := &learner.Booster
	if err := file.refuse(); err != nil {
		return nil, err
	}
	m := &Model{xgboost: true}
	if err := m.setXGBoostLink(&file); err != nil {
		return nil, err
	}
	forest := &booster.Model
	if booster.Name == "dart" {
		forest = &booster.Inner.Model
	}
	if err := m.setXGBoostFeatures(learner, forest); err != nil {
		return nil, err
	}
	count, weights := len(forest.Trees), booster.Weights
	if forest.Param.Trees != strconv.Itoa(count) {
		return nil, damaged("it has %d trees, and num_trees is %q", count, forest.Param.Trees)
	}
	if weights == nil && booster.Name != "dart" {
		weights = slices.Repeat([]single{1}, count)
	}
	if len(weights) != count {
		return nil, damaged("it has %d trees and %d weights", count, len(weights))
	}
	b := newBuilder(m)
	for i := range min(count, learner.treeLimit(forest)) {
		tree, err := forest.Trees[i].nodes(b)
		if err == nil {
			err = b.add(tree, float64(weights[i]))
		}
		if err != nil {
			return nil, damaged("tree %d: %v", i, err)
		}
	}
	return m, nil
}

func (f *xgbFile) refuse() error {
	switch name, param := f.Learner.Booster.Name, f.Learner.Param; {
	case f.TreeInfo != nil:
		return unsupported("the output of dump_model", `save it with LightGBM's save_model("model.txt")`)
	case name == "":
		return unsupported("JSON that is not an XGBoost model", `save it with save_model("model.json")`)
	case name != "gbtree" && name != "dart":
		return unsupported("XGBoost's booster "+strconv.Quote(name), "train with gbtree or dart")
	case param.Classes > 1:
		return unsupported("a multiclass model", oneScore)
	case param.Targets > 1:
		return unsupported("a multi-target model", oneScore)
	}
	return nil
}

// setXGBoostLink also takes base_score, which is stored as a prediction, back through the link.
func (m *Model) setXGBoostLink(file *xgbFile) error {
	text := file.Learner.Param.BaseScore
	base, err := strconv.ParseFloat(strings.Trim(text, "[]"), 32)
	logit := math.Log(base / (1 - base))
	switch name := file.Learner.Objective.Name; name {
	case "reg:squarederror", "reg:linear", "reg:squaredlogerror", "reg:pseudohubererror", "reg:absoluteerror",
		"reg:quantileerror", "rank:pairwise", "rank:ndcg", "rank:map":
		m.base, m.link = base, identity
	case "binary:logistic", "reg:logistic":
		m.base, m.link = logit, sigmoid
	case "binary:logitraw":
		m.base, m.link = base, identity
		if slices.Compare(file.Version, []int{1, 3, 1}) < 0 {
			m.base = logit
		}
	case "binary:hinge":
		m.base, m.link = base, func(x float64) float64 { return math.Ceil(min(max(x, 0), 1)) }
	case "count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft":
		m.base, m.link = math.Log(base), math.Exp
	default:
		return unsupported("XGBoost's objective "+strconv.Quote(name), "train for regression, binary classification or ranking")
	}
	if err != nil || math.IsNaN(m.base) || math.IsInf(m.base, 0) {
		return damaged("base_score is %.40q", text)
	}
	return nil
}

func (m *Model) setXGBoostFeatures(learner *xgbLearner, forest *xgbForest) error {
	count, names, lists := learner.Param.Features, learner.Names, forest.Cats.Lists
	if count < 1 || count > maxFeatures || len(names) != 0 && len(names) != count || len(lists) > count {
		return damaged("num_feature is %d, with %d names and %d lists of categories", count, len(names), len(lists))
	}
	m.Features, m.Unnamed = make([]Feature, count), len(names) == 0
	for i := range m.Features {
		m.Features[i].Name = "f" + strconv.Itoa(i)
		if !m.Unnamed {
			m.Features[i].Name = names[i]
		}
	}
	for i, list := range lists {
		if len(list.Values) == 0 {
			continue
		}
		m.Coded++
		if list.Offsets == nil {
			m.Features[i].Categories = list.Values
			continue
		}
		if len(list.Offsets) < 2 || !slices.IsSorted(list.Offsets) || list.Offsets[0] != 0 || slices.Max(list.Offsets) != len(list.Values) {
			return damaged("the categories of %q do not fit their offsets", m.Features[i].Name)
		}
		m.Features[i].Categories = asciiCategories(list.Values, list.Offsets)
	}
	return nil
}

// asciiCategories cuts a list of byte values into strings. It gives nil if any is outside ASCII:
// XGBoost then counts characters for bytes, and stores the list misaligned and cut short.
func asciiCategories(values []string, offsets []int) Categories {
	text := make([]byte, len(values))
	for i, value := range values {
		code, err := strconv.Atoi(value)
		if err != nil || code < 0 || code >= utf8.RuneSelf {
			return nil
		}
		text[i] = byte(code)
	}
	categories := make(Categories, len(offsets)-1)
	for i := range categories {
		categories[i] = string(text[offsets[i]:offsets[i+1]])
	}
	return categories
}

// treeLimit follows whatever saved the file. After early stopping, a scikit-learn estimator
// predicts with the rounds up to the best, and a Booster with all of them.
func (l *xgbLearner) treeLimit(forest *xgbForest) int {
	best, err := strconv.ParseUint(l.Attributes["best_iteration"], 10, 31)
	if _, estimator := l.Attributes["scikit_learn"]; !estimator || err != nil {
		return math.MaxInt
	}
	if limit, err := strconv.Atoi(l.Attributes["best_ntree_limit"]); err == nil && limit > 0 && forest.Param.PerRound == 0 {
		return limit
	}
	return (int(best) + 1) * max(int(forest.Param.PerRound), 1)
}
