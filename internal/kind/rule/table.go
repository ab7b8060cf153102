package rule

import (
	"hash/maphash"
	"maps"
)

const shards = 1024

var shardSeed = maphash.MakeSeed()

// table is an immutable map. A changed copy shares all the shards that the change leaves alone.
type table[V any] struct {
	shards *[shards]map[string]V
	size   int
}

func shardOf(key string) uint64 { return maphash.String(shardSeed, key) % shards }

func (t table[V]) get(key string) (value V, found bool) {
	if t.size > 0 {
		value, found = t.shards[shardOf(key)][key]
	}
	return value, found
}

// draft is a table that is being changed. It copies each shard once, when it first writes to it.
type draft[V any] struct {
	table[V]
	owned *[shards]bool
}

func (d *draft[V]) own(key string) map[string]V {
	if d.owned == nil {
		copied := new([shards]map[string]V)
		if d.shards != nil {
			*copied = *d.shards
		}
		d.shards, d.owned = copied, new([shards]bool)
	}
	i := shardOf(key)
	if !d.owned[i] {
		if d.shards[i], d.owned[i] = maps.Clone(d.shards[i]), true; d.shards[i] == nil {
			d.shards[i] = map[string]V{}
		}
	}
	return d.shards[i]
}

func (d *draft[V]) set(key string, value V) {
	shard := d.own(key)
	d.size -= len(shard)
	shard[key] = value
	d.size += len(shard)
}

func (d *draft[V]) unset(key string) {
	shard := d.own(key)
	d.size -= len(shard)
	delete(shard, key)
	d.size += len(shard)
}

// freeze returns the table as it is. Later changes to the draft do not reach it.
func (d *draft[V]) freeze() table[V] {
	d.owned = nil
	return d.table
}
