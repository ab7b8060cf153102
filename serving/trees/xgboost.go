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
	data = quoteNonFinite(data)
	var file xgbFile
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, damaged("%v", err)
	}
	learner := &file.Learner
	booster := &learner.Booster
	if err := file.refuse(); err != nil {
		return nil, err
	}
	m := &Model{xgboost: true, Missing: learner.missing()}
	if err := m.setXGBoostLink(&file); err != nil {
		return nil, err
	}
	if err := file.refuseNewFields(data); err != nil {
		return nil, err
	}
	forest := &booster.Model
	if booster.Name == "dart" {
		forest = &booster.Inner.Model
	}
	if err := m.setXGBoostFeatures(&file, forest); err != nil {
		return nil, err
	}
	count, weights := len(forest.Trees), forest.Weights
	if weights == nil {
		weights = booster.Weights
	}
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
		"reg:quantileerror", "reg:expectileerror", "rank:pairwise", "rank:ndcg", "rank:map":
		m.base, m.link = base, identity
	case "binary:logistic", "reg:logistic":
		m.base, m.link = logit, sigmoid
	case "binary:logitraw":
		m.base, m.link = base, identity
		if file.before(1, 3, 1) {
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

func (m *Model) setXGBoostFeatures(file *xgbFile, forest *xgbForest) error {
	learner := &file.Learner
	count, names, lists := learner.Param.Features, learner.Names, forest.Cats.Lists
	if count > maxFeatures {
		return tooManyFeatures()
	}
	if count < 1 || len(names) != 0 && len(names) != count || len(lists) > count {
		return damaged("num_feature is %d, with %d names and %d lists of categories", count, len(names), len(lists))
	}
	m.Features, m.Unnamed = make([]Feature, count), len(names) == 0
	for i := range m.Features {
		m.Features[i].Name = "f" + strconv.Itoa(i)
		if !m.Unnamed {
			m.Features[i].Name = names[i]
		}
	}
	if file.before(3, 1) {
		m.Coded = learner.frameCategories()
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
		m.Features[i].Categories = textCategories(list.Values, list.Offsets, file.before(3, 4))
	}
	return nil
}

// textCategories cuts a list of signed bytes into strings, or gives nil if the list is unreliable. Before 3.4
// it is so with any byte outside ASCII: XGBoost counted characters for bytes, and stored it misaligned and cut short.
func textCategories(values Categories, offsets []int, onlyASCII bool) Categories {
	text := make([]byte, len(values))
	for i, value := range values {
		code, err := strconv.ParseInt(value.Text, 10, 8)
		if err != nil || code < 0 && onlyASCII {
			return nil
		}
		text[i] = byte(code)
	}
	categories := make(Categories, len(offsets)-1)
	for i := range categories {
		categories[i].Text = string(text[offsets[i]:offsets[i+1]])
		if !utf8.ValidString(categories[i].Text) {
			return nil
		}
	}
	return categories
}

// frameCategories counts the categorical features of a model that may have been trained on a data frame,
// whose categories XGBoost turns into codes. A data frame gives no feature the type "q".
func (l *xgbLearner) frameCategories() (count int) {
	if slices.Contains(l.Types, "q") {
		return 0
	}
	for _, typ := range l.Types {
		if typ == "c" {
			count++
		}
	}
	return count
}

// missing returns a scikit-learn estimator's setting, which only XGBoost 1 saves.
func (l *xgbLearner) missing() []float64 {
	var estimator struct {
		Missing *single `json:"missing"`
	}
	err := json.Unmarshal(quoteNonFinite([]byte(l.Attributes["scikit_learn"])), &estimator)
	if err != nil || estimator.Missing == nil || math.IsNaN(float64(*estimator.Missing)) {
		return nil
	}
	return []float64{float64(*estimator.Missing)}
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
