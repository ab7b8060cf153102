// Package topn keeps the first few of any number of items, in memory for twice that many.
package topn

import "slices"

// Best keeps the n items that sort first.
type Best[T any] struct {
	n       int
	compare func(a, b T) int
	items   []T
	// trimmed says that items[n-1] is the last of n that are known to be kept so far.
	trimmed bool
}

// New returns an empty Best.
func New[T any](n int, compare func(a, b T) int) *Best[T] {
	return &Best[T]{n: n, compare: compare}
}

// Admits reports whether item could be among the first n. It lets a caller put off a costly copy.
func (b *Best[T]) Admits(item T) bool {
	return b.n > 0 && (!b.trimmed || b.compare(item, b.items[b.n-1]) < 0)
}

// Add offers an item.
func (b *Best[T]) Add(item T) {
	if !b.Admits(item) {
		return
	}
	if b.items = append(b.items, item); len(b.items) >= 2*b.n {
		b.Sorted()
	}
}

// Sorted returns the first n so far, in order. The slice is valid until the next Add.
func (b *Best[T]) Sorted() []T {
	slices.SortFunc(b.items, b.compare)
	if len(b.items) >= b.n {
		b.items, b.trimmed = slices.Delete(b.items, b.n, len(b.items)), true
	}
	return b.items
}
