package trees

import (
	"errors"
	"fmt"
	"math"
)

// maxSetWords bounds the category sets of a model to 256 MiB, since a short file can name huge categories.
const maxSetWords = 1 << 26

// rawNode is a node as a file has it, with children that are indexes into the same tree.
type rawNode struct {
	leaf bool
	// value is a leaf's score, or the greatest value that goes to the first child.
	value    float64
	view     view
	set      []uint32
	children [2]int
}

// builder checks trees and lays them out in a Model.
type builder struct {
	*Model
	viewIndex map[view]int32
	setWords  int
}

func newBuilder(m *Model) *builder { return &builder{Model: m, viewIndex: map[view]int32{}} }

// add takes the nodes that can be reached from the first. XGBoost leaves pruned ones in its files.
func (b *builder) add(tree []rawNode, weight float64) error {
	type pending struct{ index, parent, side int }
	seen := make([]bool, len(tree))
	for queue := []pending{{parent: -1}}; len(queue) > 0; queue = queue[1:] {
		next := queue[0]
		if next.index < 0 || next.index >= len(tree) {
			return errors.New("it refers to a node that it does not have")
		}
		if seen[next.index] {
			return errors.New("it reaches a node twice")
		}
		seen[next.index] = true
		raw := &tree[next.index]
		ref, err := b.place(raw, weight)
		if err != nil {
			return err
		}
		if next.parent < 0 {
			b.roots = append(b.roots, ref)
		} else {
			b.nodes[next.parent].children[next.side] = ref
		}
		if !raw.leaf {
			queue = append(queue, pending{raw.children[0], int(ref), 0}, pending{raw.children[1], int(ref), 1})
		}
	}
	return nil
}

func (b *builder) place(raw *rawNode, weight float64) (int32, error) {
	if raw.leaf {
		score := raw.value * weight
		if math.IsNaN(score) || math.IsInf(score, 0) {
			return 0, errors.New("a leaf is not a finite number")
		}
		b.leaves = append(b.leaves, score)
		return ^int32(len(b.leaves) - 1), nil
	}
	if raw.view.feature < 0 || raw.view.feature >= len(b.Features) {
		return 0, fmt.Errorf("it splits on feature %d of %d", raw.view.feature, len(b.Features))
	}
	index, ok := b.viewIndex[raw.view]
	if !ok {
		index = int32(len(b.views))
		b.viewIndex[raw.view], b.views = index, append(b.views, raw.view)
	}
	n := node{threshold: raw.value, view: index, set: -1}
	if raw.view.categorical {
		// Only a missing value that goes first is below zero.
		n.threshold, n.set = -1, int32(len(b.sets))
		b.sets = append(b.sets, raw.set)
	}
	if math.IsNaN(n.threshold) {
		return 0, errors.New("a threshold is not a number")
	}
	b.nodes = append(b.nodes, n)
	return int32(len(b.nodes) - 1), nil
}

// newSet returns a bitset of the categories.
func (b *builder) newSet(categories []int) ([]uint32, error) {
	var set []uint32
	for _, category := range categories {
		more := category/32 + 1 - len(set)
		if b.setWords += max(more, 0); category < 0 || b.setWords > maxSetWords {
			return nil, fmt.Errorf("category %d is out of range", category)
		}
		if more > 0 {
			set = append(set, make([]uint32, more)...)
		}
		set[category/32] |= 1 << (category % 32)
	}
	return set, nil
}
