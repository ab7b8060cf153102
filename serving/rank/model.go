package rank

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"feeder/serving/trees"
)

// model is a version of the registry, loaded.
type model struct {
	name    string
	written time.Time
	trees   *trees.Model
	binder  binder
}

var matrices = sync.Pool{New: func() any { return new([]float64) }}

func (m *model) score(ctx context.Context, in *Input, columns []column) (Result, error) {
	count := len(in.Items)
	result := Result{Scores: make([]float64, count), Model: m.name, ModelTime: m.written, Cells: count * len(columns)}
	matrix := matrices.Get().(*[]float64)
	defer matrices.Put(matrix)
	*matrix = slices.Grow((*matrix)[:0], result.Cells)[:result.Cells]
	for c := range columns {
		columns[c].numbers(in, (*matrix)[c*count:][:count])
	}
	for _, x := range *matrix {
		if math.IsNaN(x) {
			result.Missing++
		}
	}
	if err := m.trees.Predict(ctx, *matrix, result.Scores); err != nil {
		return Result{}, fmt.Errorf("model %s: %w", m.name, err)
	}
	makeFinite(result.Scores)
	return result, nil
}

// declaration is a features.json. Its keys are the model's names for features, or their positions from 0.
type declaration struct {
	// Features is an object, or a list with an entry for each position.
	Features   json.RawMessage             `json:"features"`
	Categories map[string]trees.Categories `json:"categories"`
	Missing    numbers                     `json:"missing"`
}

// numbers is a JSON number, or a list of them.
type numbers []float64

func (n *numbers) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	if data[0] != '[' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	var list []*float64
	if json.Unmarshal(data, &list) != nil || slices.Contains(list, nil) {
		return errors.New(`"missing" must be a number or a list of numbers`)
	}
	*n = make(numbers, len(list))
	for i, x := range list {
		(*n)[i] = *x
	}
	return nil
}

func parseDeclaration(data []byte) (declaration, error) {
	var d declaration
	decoder := json.NewDecoder(transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(transform.Nop)))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&d)
	if _, next := decoder.Token(); err == nil && !errors.Is(next, io.EOF) {
		err = errors.New("text follows the object")
	}
	if err != nil {
		return d, fmt.Errorf(`%s is not of the form {"features": {NAME: FEATURE}, "categories": {NAME: [...]}, "missing": NUMBER}: %w`,
			declarationFile, err)
	}
	return d, nil
}

func (d declaration) names(count int) (map[string]string, error) {
	names := map[string]string{}
	if d.Features == nil || json.Unmarshal(d.Features, &names) == nil {
		return names, nil
	}
	var list []string
	if json.Unmarshal(d.Features, &list) != nil {
		return nil, fmt.Errorf(`%s: "features" must be an object or a list, of strings`, declarationFile)
	}
	if len(list) != count {
		return nil, fmt.Errorf("%s lists %d features, and the model has %d", declarationFile, len(list), count)
	}
	for i, text := range list {
		names[strconv.Itoa(i)] = text
	}
	return names, nil
}

// take removes and returns what a declaration says of a feature.
func take[T any](entries map[string]T, name string, position int) (T, bool) {
	value, ok := entries[name]
	if !ok {
		name = strconv.Itoa(position)
		value, ok = entries[name]
	}
	delete(entries, name)
	return value, ok
}

// underscoreKeys lets a declaration name a feature as the training data did.
func underscoreKeys[T any](entries map[string]T) {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if _, taken := entries[underscore(key)]; !taken {
			entries[underscore(key)] = entries[key]
			delete(entries, key)
		}
	}
}

// features says what each of a model's inputs is. A declaration that several models share may name others too.
func (d declaration) features(m *trees.Model, shared bool) ([]feature, error) {
	names, err := d.names(len(m.Features))
	if err != nil {
		return nil, err
	}
	features, categories, coded := make([]feature, len(m.Features)), maps.Clone(d.Categories), 0
	if m.Underscored {
		underscoreKeys(names)
		underscoreKeys(categories)
	}
	for i, own := range m.Features {
		text, declared := take(names, own.Name, i)
		if !declared {
			if m.Unnamed {
				return nil, fmt.Errorf("the model's feature %d has no name; list its features in %s", i, declarationFile)
			}
			text = own.Name
		}
		if features[i], err = parseFeature(text); err != nil {
			return nil, err
		}
		features[i].underscored = m.Underscored && !declared && strings.Contains(text, "_")
		if features[i].categories, declared = take(categories, own.Name, i); !declared {
			features[i].categories = own.Categories
		}
		if features[i].categories != nil {
			if features[i].cross != "" {
				return nil, fmt.Errorf("feature %q is a number, and cannot have categories", text)
			}
			coded++
		}
	}
	if left := slices.Concat(slices.Collect(maps.Keys(names)), slices.Collect(maps.Keys(categories))); len(left) > 0 && !shared {
		return nil, fmt.Errorf("%s names %q, which is not one of the model's features", declarationFile, slices.Min(left))
	}
	if coded < m.Coded {
		return nil, fmt.Errorf("the model was trained on %d columns of categories, and those of only %d can be read from it; "+
			"list them under \"categories\" in %s",
			m.Coded, coded, declarationFile)
	}
	return features, nil
}
