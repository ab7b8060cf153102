package record

import "github.com/zeebo/xxh3"

// Hash returns a digest of a row of this schema. The order of the columns does not
// count, and nor does a column that is null. Stores keep it, so it must never change.
func (s Schema) Hash(values []Value) uint64 {
	var sum uint64
	for i, v := range values {
		if !v.IsNull() {
			seed := xxh3.HashStringSeed(s[i].Name, uint64(v.extra)<<8|uint64(v.typ))
			sum += xxh3.HashStringSeed(v.text, seed^v.bits)
		}
	}
	return sum
}
