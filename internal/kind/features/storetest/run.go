package storetest

import (
	"context"
	"testing"

	"feeder/internal/kind/features"
)

// Subject is an empty store under test.
type Subject struct {
	Store features.Store
	// Leftovers looks behind the store, and names whatever takes room for a version.
	Leftovers func(version string) []string
	// EventEntries looks behind the store, and counts all that takes room for events.
	EventEntries func() int
}

type scenario struct {
	Fixture
	ctx       context.Context
	leftovers func(version string) []string
	entries   func() int
}

// Run runs every scenario, each on a subject of its own.
func Run(t *testing.T, open func(*testing.T) Subject) {
	t.Helper()
	for name, run := range map[string]func(scenario){
		"a candidate is unseen until its commit":   scenario.unseenUntilCommit,
		"retried batches count nothing twice":      scenario.retriedBatches,
		"the highest position wins in every order": scenario.duplicatesInEveryOrder,
		"concurrent writers agree":                 scenario.concurrentWriters,
		"a resumed load keeps its rows":            scenario.resumedLoad,
		"a sealed version takes no writes":         scenario.writeAfterSeal,
		"a late write leaves nothing behind":       scenario.writeAfterRetire,
		"old keys and old versions go":             scenario.oldVersionsGo,
		"a reader of a retired version pins again": scenario.readerPinsAgain,
		"odd keys stay apart":                      scenario.oddKeys,
		"a rollback restores rows and schema":      scenario.rollback,
		"an unconfirmed commit is switched back":   scenario.switchBack,
		"of concurrent commits one wins":           scenario.concurrentCommits,

		"values of every type stay exact":            scenario.exactValues,
		"the newest event wins in every order":       scenario.latestInEveryOrder,
		"columns of one event change together":       scenario.columnsChangeTogether,
		"large ids and sequences stay apart":         scenario.largeNumbers,
		"latest values yield to a later baseline":    scenario.latestAndBaseline,
		"recent values come before a baseline's":     scenario.recentLists,
		"values expire":                              scenario.expiry,
		"odd keys and columns of events stay apart":  scenario.oddNames,
		"progress gives the watermark":               scenario.progress,
		"malformed calls change nothing":             scenario.malformedCalls,
		"every read is right across a switch":        scenario.sumAcrossSwitch,
		"repeats count once":                         scenario.repeats,
		"late events are dropped or compensated":     scenario.lateEvents,
		"a row counts once for each insert":          scenario.rowsBeginAndEnd,
		"a recent list follows its rows":             scenario.recentRows,
		"a snapshot adds no row twice":               scenario.snapshotsOfRows,
		"a repeat yields to an earlier arrival":      scenario.repeatBeforeOriginal,
		"each reading has events of its own":         scenario.readings,
		"a mark needs every step of its trail":       scenario.trails,
		"a boundary that cannot be kept is refused":  scenario.badBoundaries,
		"the horizon refuses what it has forgotten":  scenario.horizon,
		"an increment that overflows is left out":    scenario.overflow,
		"a sweep takes only what no version needs":   scenario.sweeps,
		"a reader overtaken by a sweep pins again":   scenario.sweptReader,
		"random histories agree with a simple model": scenario.model,
	} {
		t.Run(name, func(t *testing.T) {
			subject := open(t)
			run(scenario{Fixture{Store: subject.Store, T: t}, t.Context(), subject.Leftovers, subject.EventEntries})
		})
	}
}
