// Package storetest checks that a docstore.Store keeps its contract.
package storetest

import (
	"testing"

	"feeder/internal/kind/tags/docstore"
)

// Run runs every scenario, each on an empty store of its own.
func Run(t *testing.T, open func(*testing.T) docstore.Store) {
	t.Helper()
	for name, run := range map[string]func(Fixture){
		"indices are made, switched and dropped":       Fixture.indices,
		"the highest sequence number wins":             Fixture.writes,
		"a confirmation compares the count and sample": Fixture.confirmation,
		"two indices are compared by their keys":       Fixture.absent,
		"values of every type come back":               Fixture.everyType,
		"odd keys and columns stay apart":              Fixture.oddKeysAndColumns,
		"pins follow confirmed writes":                 Fixture.pins,
		"a search ranks, filters and takes any text":   Fixture.searches,
	} {
		t.Run(name, func(t *testing.T) { run(Fixture{Store: open(t), T: t}) })
	}
}
