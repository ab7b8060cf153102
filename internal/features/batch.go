package features

import (
	"feeder/internal/record"
)

// A packed entity is a format byte, the row's position in five big-endian bytes,
// and the row as record.AppendPacked writes it.
const (
	entityFormat = 1
	headerBytes  = 6
)

// Batch is a set of packed entities on their way to a store. The zero Batch is empty.
type Batch struct {
	keys   []string
	ends   []int
	packed []byte
}

// Add packs a row. The batch keeps nothing of the row's Values.
func (b *Batch) Add(row record.Row) {
	p := row.Position
	b.packed = append(b.packed, entityFormat, byte(p>>32), byte(p>>24), byte(p>>16), byte(p>>8), byte(p))
	b.packed = record.AppendPacked(b.packed, row.Values)
	b.keys = append(b.keys, row.Key)
	b.ends = append(b.ends, len(b.packed))
}

// Len returns the number of entities.
func (b *Batch) Len() int { return len(b.keys) }

// Bytes returns the size of the packed entities, without their keys.
func (b *Batch) Bytes() int { return len(b.packed) }

// At returns the i-th key and its packed entity, which is valid until Reset.
func (b *Batch) At(i int) (key string, packed []byte) {
	start := 0
	if i > 0 {
		start = b.ends[i-1]
	}
	return b.keys[i], b.packed[start:b.ends[i]]
}

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	clear(b.keys)
	b.keys, b.ends, b.packed = b.keys[:0], b.ends[:0], b.packed[:0]
}

// Unpack reads an entity that a Batch packed.
func Unpack(packed string, schema record.Schema) (Entity, error) {
	if len(packed) < headerBytes || packed[0] != entityFormat {
		return Entity{}, record.ErrDamaged
	}
	entity := Entity{Found: true}
	for i := 1; i < headerBytes; i++ {
		entity.Position = entity.Position<<8 | int64(packed[i])
	}
	var err error
	entity.Values, err = record.Unpack(packed[headerBytes:], schema)
	return entity, err
}
