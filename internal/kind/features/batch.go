package features

import (
	"encoding/binary"
	"slices"
	"strings"

	"feeder/internal/record"
	"feeder/internal/run/dataset"
)

// A packed entity is a format byte, the row's position in five big-endian bytes,
// and the row as record.AppendPacked writes it.
const (
	entityFormat = 1
	headerBytes  = 6
)

// Batch is a set of packed entities on their way to a store. The zero Batch is empty.
type Batch struct {
	keys   strings.Builder
	packed []byte
	ends   []offsets
}

type offsets struct{ key, packed int }

// Add copies a row into the batch, so that it pins none of the source's buffers.
func (b *Batch) Add(row record.Row) {
	p := row.Position
	b.packed = append(b.packed, entityFormat, byte(p>>32), byte(p>>24), byte(p>>16), byte(p>>8), byte(p))
	b.packed = record.AppendPacked(b.packed, row.Values)
	b.keys.WriteString(row.Key)
	b.ends = append(b.ends, offsets{key: b.keys.Len(), packed: len(b.packed)})
}

// Len returns the number of entities.
func (b *Batch) Len() int { return len(b.ends) }

// Bytes returns the size of the keys and packed entities.
func (b *Batch) Bytes() int { return b.keys.Len() + len(b.packed) }

// At returns the i-th key and its packed entity, which is valid until Reset.
func (b *Batch) At(i int) (key string, packed []byte) {
	var start offsets
	if i > 0 {
		start = b.ends[i-1]
	}
	return b.keys.String()[start.key:b.ends[i].key], b.packed[start.packed:b.ends[i].packed]
}

// Reset empties the batch. It keeps the memory, unless a large row has swollen that.
func (b *Batch) Reset() {
	const keptBytes = 8 << 20
	if cap(b.packed) > keptBytes {
		b.packed = nil
	}
	b.keys.Reset()
	b.ends, b.packed = b.ends[:0], b.packed[:0]
}

// MarshalBinary writes each key and then its packed entity, both after their lengths as varints.
func (b *Batch) MarshalBinary() ([]byte, error) {
	data := make([]byte, 0, b.Bytes()+4*b.Len())
	for i := range b.Len() {
		key, packed := b.At(i)
		data = append(binary.AppendUvarint(data, uint64(len(key))), key...)
		data = append(binary.AppendUvarint(data, uint64(len(packed))), packed...)
	}
	return data, nil
}

// UnmarshalBinary reads what MarshalBinary writes. Whether the entities fit a schema shows when they are read.
func (b *Batch) UnmarshalBinary(data []byte) error {
	b.Reset()
	b.packed = slices.Grow(b.packed, len(data))
	next := func() (field []byte) {
		n, size := binary.Uvarint(data)
		if size <= 0 || n > uint64(len(data)-size) {
			data = nil
			return nil
		}
		field, data = data[size:size+int(n)], data[size+int(n):]
		return field
	}
	for len(data) > 0 {
		key, packed := next(), next()
		if len(packed) < headerBytes || packed[0] != entityFormat {
			return record.ErrDamaged
		}
		b.keys.Write(key)
		b.packed = append(b.packed, packed...)
		b.ends = append(b.ends, offsets{key: b.keys.Len(), packed: len(b.packed)})
	}
	return nil
}

// Unpack reads an entity that a Batch packed.
func Unpack(packed string, schema record.Schema) (dataset.Entity, error) {
	if len(packed) < headerBytes || packed[0] != entityFormat {
		return dataset.Entity{}, record.ErrDamaged
	}
	entity := dataset.Entity{Found: true}
	for i := 1; i < headerBytes; i++ {
		entity.Position = entity.Position<<8 | int64(packed[i])
	}
	var err error
	entity.Values, err = record.Unpack(packed[headerBytes:], schema)
	return entity, err
}
