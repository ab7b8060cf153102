// Package packed holds long lists in memory in compressed form, for work that reads them only from start to end.
package packed

import (
	"bytes"
	"encoding/gob"
	"iter"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// blockItems is how many items are compressed together.
const blockItems = 256

// List keeps the exported fields of its items, which gob must be able to encode. Its zero value is empty.
// Like a slice, it may be copied, but only one of the copies may then grow.
type List[T any] struct {
	blocks [][]byte
	// tail has the items after the last block.
	tail []T
	size int
}

// Of returns a list of some items.
func Of[T any](items ...T) (l List[T]) {
	for _, item := range items {
		l.Add(item)
	}
	return l
}

// Len returns the number of items.
func (l List[T]) Len() int { return l.size }

// Add appends an item.
func (l *List[T]) Add(item T) {
	l.tail = append(l.tail, item)
	l.size++
	if len(l.tail) == blockItems {
		l.seal()
	}
}

// Extend appends the items of another list.
func (l *List[T]) Extend(other List[T]) {
	if len(other.blocks) > 0 {
		l.seal()
		l.blocks = append(l.blocks, other.blocks...)
		l.size += other.size - len(other.tail)
	}
	for _, item := range other.tail {
		l.Add(item)
	}
}

// All yields the items in order.
func (l List[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		var encoded []byte
		for _, block := range l.blocks {
			var items []T
			encoded = must(decompressor().DecodeAll(block, encoded[:0]))
			check(gob.NewDecoder(bytes.NewReader(encoded)).Decode(&items))
			if !yieldEach(items, yield) {
				return
			}
		}
		yieldEach(l.tail, yield)
	}
}

func yieldEach[T any](items []T, yield func(T) bool) bool {
	for _, item := range items {
		if !yield(item) {
			return false
		}
	}
	return true
}

// First returns up to n items from the start.
func (l List[T]) First(n int) (items []T) {
	for item := range l.All() {
		if len(items) >= n {
			break
		}
		items = append(items, item)
	}
	return items
}

var (
	buffers    = sync.Pool{New: func() any { return new(bytes.Buffer) }}
	compressor = sync.OnceValue(func() *zstd.Encoder {
		return must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20)))
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder { return must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))) })
)

// seal makes a block of the tail.
func (l *List[T]) seal() {
	if len(l.tail) == 0 {
		return
	}
	encoded := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(encoded)
	encoded.Reset()
	check(gob.NewEncoder(encoded).Encode(l.tail))
	// The clone has no spare capacity.
	l.blocks = append(l.blocks, bytes.Clone(compressor().EncodeAll(encoded.Bytes(), nil)))
	l.tail = nil
}

// check is for errors that only a type which gob cannot encode would cause, since the bytes never leave the process.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
