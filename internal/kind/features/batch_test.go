package features_test

import (
	"errors"
	"testing"

	"feeder/internal/kind/features"
	"feeder/internal/kind/features/storetest"
	"feeder/internal/record"
)

var schema = record.Schema{{Name: "n", Type: record.Int64}}

// Stores keep these bytes, so a change here needs a new entity format.
const entity = "\x01" + "\x01\x02\x03\x04\x05" + "\x01\x0e"

func TestEntityFormat(t *testing.T) {
	var batch features.Batch
	batch.Add(storetest.Row("before the reset", 1))
	batch.Reset()
	batch.Add(storetest.Row("a", 1))
	batch.Add(record.Row{Key: "b", Position: 0x0102030405, Values: []record.Value{record.IntValue(7)}})
	if key, packed := batch.At(1); key != "b" || string(packed) != entity || batch.Len() != 2 || batch.Bytes() != len("ab")+2*len(entity) {
		t.Errorf("got %q = %q in a batch of %d rows and %d bytes", key, packed, batch.Len(), batch.Bytes())
	}
	got, err := features.Unpack(entity, schema)
	if err != nil || !got.Found || got.Position != 0x0102030405 || got.Values[0] != record.IntValue(7) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestDamagedEntitiesAreErrors(t *testing.T) {
	damaged := []string{"\x02" + entity[1:], entity + "\x00"}
	for n := range len(entity) {
		damaged = append(damaged, entity[:n])
	}
	for _, packed := range damaged {
		if _, err := features.Unpack(packed, schema); !errors.Is(err, record.ErrDamaged) {
			t.Errorf("%q: got %v", packed, err)
		}
	}
}
