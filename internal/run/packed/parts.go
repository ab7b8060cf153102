package packed

import "github.com/zeebo/xxh3"

// partItems is about how many items a part has.
const partItems = 1 << 15

// Parts spreads items over lists by a key, so that work which must look keys up can unpack one list at a time.
// A key has the same index in all Parts of one length.
type Parts[T any] []List[T]

// NewParts returns enough parts for so many items.
func NewParts[T any](items int) Parts[T] { return make(Parts[T], 1+items/partItems) }

// Add appends an item to its key's part.
func (p Parts[T]) Add(key string, item T) { p[xxh3.HashString(key)%uint64(len(p))].Add(item) }

// Len returns the number of items in all parts.
func (p Parts[T]) Len() (items int) {
	for _, part := range p {
		items += part.Len()
	}
	return items
}

// Take returns a part and leaves it empty, so that its memory is freed once it has been read.
func (p Parts[T]) Take(i int) List[T] {
	part := p[i]
	p[i] = List[T]{}
	return part
}
