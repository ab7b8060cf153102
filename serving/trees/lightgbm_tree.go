package trees

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
)

// The parts of LightGBM's decision_type.
const (
	decideByCategory = 1
	defaultLeft      = 2
	missingShift     = 2

	missingNone = 0
	missingZero = 1
	missingNaN  = 2
)

// lists reads a tree's lines of numbers, and keeps the first error.
type lists struct {
	section section
	err     error
}

func readList[T any](l *lists, key string, count int, parse func(string) (T, error)) []T {
	if l.err != nil {
		return nil
	}
	texts := words(l.section[key])
	if len(texts) != count {
		l.err = fmt.Errorf("%s has %d values instead of %d", key, len(texts), count)
		return nil
	}
	values := make([]T, count)
	for i, text := range texts {
		var err error
		if values[i], err = parse(text); err != nil {
			l.err = fmt.Errorf("%s has the value %.40q", key, text)
			return nil
		}
	}
	return values
}

func parseFloat(text string) (float64, error) { return strconv.ParseFloat(text, 64) }

func parseWord(text string) (uint32, error) {
	word, err := strconv.ParseUint(text, 10, 32)
	return uint32(word), err
}

// lightGBMTree returns the splits, and then the leaves.
func lightGBMTree(s section) ([]rawNode, error) {
	leaves, err := strconv.Atoi(s["num_leaves"])
	if err != nil || leaves < 1 {
		return nil, errors.New("num_leaves is not a positive number")
	}
	splits := leaves - 1
	l := &lists{section: s}
	values := readList(l, "leaf_value", leaves, parseFloat)
	features := readList(l, "split_feature", splits, strconv.Atoi)
	thresholds := readList(l, "threshold", splits, parseFloat)
	decisions := readList(l, "decision_type", splits, parseWord)
	children := [2][]int{readList(l, "left_child", splits, strconv.Atoi), readList(l, "right_child", splits, strconv.Atoi)}
	sets := l.sets()
	if l.err != nil {
		return nil, l.err
	}
	tree := make([]rawNode, splits, splits+leaves)
	for i := range tree {
		if tree[i], err = lightGBMSplit(features[i], thresholds[i], decisions[i], sets); err != nil {
			return nil, err
		}
		for side := range children {
			child := children[side][i]
			if child >= splits {
				return nil, errors.New("it refers to a node that it does not have")
			}
			if child < 0 {
				child = splits + ^child
			}
			tree[i].children[side] = child
		}
	}
	for _, value := range values {
		tree = append(tree, rawNode{leaf: true, value: value})
	}
	return tree, nil
}

func (l *lists) sets() [][]uint32 {
	count := readList(l, "num_cat", 1, parseWord)
	if l.err != nil || count[0] == 0 {
		return nil
	}
	bounds := readList(l, "cat_boundaries", int(count[0])+1, parseWord)
	if l.err == nil && !slices.IsSorted(bounds) {
		l.err = errors.New("cat_boundaries is out of order")
	}
	if l.err != nil {
		return nil
	}
	bits := readList(l, "cat_threshold", int(bounds[count[0]]), parseWord)
	if l.err != nil {
		return nil
	}
	sets := make([][]uint32, count[0])
	for i := range sets {
		sets[i] = bits[bounds[i]:bounds[i+1]]
	}
	return sets
}

func lightGBMSplit(feature int, threshold float64, decision uint32, sets [][]uint32) (rawNode, error) {
	n := rawNode{value: threshold, view: view{feature: feature}}
	switch missing := decision >> missingShift; {
	case missing > missingNaN:
		return n, fmt.Errorf("decision_type has the value %d", decision)
	case decision&decideByCategory != 0:
		if threshold != math.Trunc(threshold) || threshold < 0 || threshold >= float64(len(sets)) {
			return n, errors.New("it refers to a set of categories that it does not have")
		}
		n.view.categorical, n.set = true, sets[int(threshold)]
	case missing == missingNone:
		// A feature that was never missing in training counts as zero when it is.
		n.view.missingFirst = threshold >= 0
	default:
		n.view.missingFirst, n.view.zeroMissing = decision&defaultLeft != 0, missing == missingZero
	}
	return n, nil
}
