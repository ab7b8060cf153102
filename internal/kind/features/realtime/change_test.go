package realtime

import (
	"fmt"
	"strings"
	"testing"
)

// order is a row of user 1, dated on the day after the cut.
func order(id, at string, more ...string) string {
	return fmt.Sprintf(`{"id":%q,"user":1,"at":"2026-03-02T%s:00Z",%s}`, id, at, strings.Join(more, ","))
}

// changed is Debezium's envelope for a change that the database made at a time of that day.
func changed(op string, position int, at, before, after string) string {
	return fmt.Sprintf(`{"op":%q,"before":%s,"after":%s,"source":{"connector":"postgresql","lsn":%d,"ts_ms":%d}}`,
		op, before, after, position, clock(at).UnixMilli())
}

func flattened(op, row string) string { return `{"__op":"` + op + `",` + row[1:] }

func TestASecondSnapshotAtOnePositionCountsNothingTwice(t *testing.T) {
	a, b := order("a", "10:00", `"n":5`), order("b", "10:00", `"n":20`)
	t.Run("with a primary key", func(t *testing.T) {
		f := newFixture(t, "time: at, sum: n")
		f.send("a", changed("r", 1, "11:00", "null", a))
		f.send("a", changed("r", 1, "11:05", "null", a))
		f.send("b", changed("r", 1, "11:05", "null", b))
		f.wants(`{"n":125}`)
	})
	t.Run("flattened, with an insert between", func(t *testing.T) {
		f := newFixture(t, "time: at, sum: n")
		f.send("a", flattened("r", a))
		f.send("b", flattened("c", b))
		f.send("a", flattened("r", a))
		f.send("b", flattened("r", b))
		f.wants(`{"n":125}`)
	})
	t.Run("without one, where rows may be alike", func(t *testing.T) {
		f := newFixture(t, "time: at, sum: n")
		f.send("", changed("r", 1, "11:00", "null", a), changed("r", 1, "11:00", "null", a), changed("r", 1, "11:05", "null", a))
		f.wants(`{"n":110}`, "without realtime.id")
	})
	t.Run("flattened and without one", func(t *testing.T) {
		f := newFixture(t, "time: at, sum: n")
		f.send("", flattened("r", a), flattened("r", b), flattened("r", a))
		f.wants(`{"n":125}`, "add.fields=op,source.ts_ms")
	})
}

func TestASnapshotDoesNotAddABaselinesRowThatAnUpdateHasRestamped(t *testing.T) {
	old := strings.Replace(order("a", "10:00", `"n":100`), "03-02", "02-01", 1)
	raised, touched := order("a", "10:00", `"n":102`), order("a", "10:30", `"n":102`)
	t.Run("the update was read", func(t *testing.T) {
		f := newFixture(t, "time: at, id: id, sum: n")
		f.send("a", changed("u", 1, "10:00", old, raised), changed("r", 2, "10:10", "null", raised))
		f.wants(`{"n":102}`)
		f.send("a", changed("u", 3, "10:30", raised, touched), changed("r", 4, "11:00", "null", touched))
		f.send("b", changed("r", 4, "11:00", "null", order("b", "10:30", `"n":20`)))
		f.wants(`{"n":122}`)
	})
	t.Run("the update came before the connector", func(t *testing.T) {
		f := newFixture(t, "time: updated_at, id: id, sum: n")
		row := func(id, created, n string) string {
			return order(id, "10:00", `"updated_at":"2026-03-02T10:00:00Z"`, `"created_at":"`+created+`"`, `"n":`+n)
		}
		f.send("a", changed("r", 1, "11:00", "null", row("a", "2026-02-01T10:00:00Z", "100")))
		f.send("b", changed("r", 1, "11:00", "null", row("b", "2026-03-02T10:00:00Z", "20")))
		f.wants(`{"n":120}`, "updated_at may be the time of an update")
	})
}

func TestASnapshotsRowThatIsReadAfterItsReinsertIsNotLost(t *testing.T) {
	f := newFixture(t, "time: at, id: id, sum: n")
	first, second := order("a", "11:00", `"n":5`), order("a", "11:02", `"n":300`)
	f.send("a", changed("r", 1, "11:00", "null", first), changed("d", 2, "11:01", first, "null"), changed("c", 3, "11:02", "null", second))
	f.apply(2) // new messages overtake those that are read again
	f.apply(0, 1)
	f.replay()
	f.wants(`{"n":400}`)
}

func TestADeleteLeavesARecentValueThatAnotherRowHas(t *testing.T) {
	for name, c := range map[string]struct{ settings, key string }{
		"by id": {"id: id, ", ""}, "by the message's key": {"", "key"}, "by time": {"", ""},
	} {
		t.Run(name, func(t *testing.T) {
			f, position := newFixture(t, c.settings+"time: at, recent: {seen: {from: film, max: 5}}"), 0
			send := func(op, id, before, after string) {
				position++
				f.send(strings.Repeat(id, len(c.key)), changed(op, position, "12:00", before, after))
			}
			a, b := order("a", "10:00", `"film":"x"`), order("b", "10:10", `"film":"y"`)
			newer, restamped := order("c", "10:20", `"film":"x"`), order("c", "10:30", `"film":"x"`)
			send("c", "a", "null", a)
			send("c", "b", "null", b)
			send("c", "c", "null", newer)
			send("u", "c", newer, restamped)
			f.wants(`{"n":100,"seen":["x","y"]}`)
			send("d", "c", restamped, "null")
			f.wants(`{"n":100,"seen":["y","x"]}`)
			send("d", "a", a, "null")
			f.wants(`{"n":100,"seen":["y"]}`)
		})
	}
}

func TestAnOlderMessageThatIsReadAgainUndoesNoChangeOfARecentList(t *testing.T) {
	a, b := order("a", "10:00", `"film":"x"`), order("b", "10:10", `"film":"y"`)
	f := newFixture(t, "time: at, recent: {seen: {from: film, max: 5}}")
	f.send("a", changed("c", 1, "11:00", "null", a), changed("d", 2, "11:01", a, "null"))
	f.send("b", changed("c", 3, "11:02", "null", b), changed("d", 4, "11:03", b, "null"), changed("c", 5, "11:04", "null", b))
	f.apply(1, 4)
	for _, older := range []int64{0, 2, 3} {
		f.apply(older)
		f.wants(`{"n":100,"seen":["y"]}`)
	}
}

func TestADeleteWithdrawsARecentValueWhoseRowWasBackdated(t *testing.T) {
	row, backdated := order("a", "10:30", `"film":"x"`), order("a", "10:00", `"film":"x"`)
	f := newFixture(t, "time: at, recent: {seen: {from: film, max: 5}}")
	f.send("a", changed("c", 1, "11:00", "null", row), changed("u", 2, "11:01", row, backdated), changed("d", 3, "11:02", backdated, "null"))
	f.wants(`{"n":100,"seen":[]}`)
}

func TestOnlyATimeThatIsNamedForUpdatesSetsASnapshotAside(t *testing.T) {
	for column, updated := range map[string]bool{
		"credited_at": false, "exchangedAt": false, "mtime": true, "upd_time": true, "lastEdited": true, "last_change": true,
	} {
		t.Run(column, func(t *testing.T) {
			f := newFixture(t, "time: "+column+", id: id, sum: n")
			f.send("a", changed("r", 1, "11:00", "null", order("a", "10:00", `"n":5`, `"`+column+`":"2026-03-02T10:00:00Z"`)))
			if updated {
				f.wants(`{"n":100}`, "may be the time of an update")
			} else {
				f.wants(`{"n":105}`)
			}
		})
	}
}

func TestAnIncrementalSnapshotDoesNotAddARowThatWasInsertedMeanwhile(t *testing.T) {
	chunk := func(row string) string {
		return strings.Replace(changed("r", 0, "11:00", "null", row), `"lsn":0`, `"snapshot":"incremental","lsn":null`, 1)
	}
	a, b := order("a", "10:00", `"n":5`), order("b", "11:00", `"n":20`)
	f := newFixture(t, "time: at, sum: n")
	f.send("a", chunk(a))
	f.send("b", changed("c", 1, "11:00", "null", b), chunk(b))
	f.wants(`{"n":125}`, "without realtime.id")
}

func TestASnapshotAddsNoDifferenceThatAnUpdateHasAdded(t *testing.T) {
	row := func(n string) string { return order("a", "10:00", `"n":`+n) }
	for name, c := range map[string]struct {
		first string
		order []int64
	}{
		"the insert was missed":           {"5", []int64{0, 1, 2, 3, 4}},
		"the row had added nothing":       {"0", []int64{0, 1, 2, 3, 4}},
		"later updates overtake the rest": {"5", []int64{3, 1, 0, 2, 4}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "time: at, id: id, sum: n")
			f.send("a", changed("u", 1, "11:00", row(c.first), row("8")), changed("u", 2, "11:01", row("8"), row("12")),
				changed("r", 3, "11:02", "null", row("12")), changed("u", 4, "11:03", row("12"), row("30")),
				changed("r", 5, "11:04", "null", row("30")))
			f.apply(c.order...)
			f.wants(`{"n":130}`)
			f.apply(c.order...)
			f.wants(`{"n":130}`)
		})
	}
	t.Run("one column was zero and another a float", func(t *testing.T) {
		f := newFixture(t, "time: at, id: id, sum: [n, paid]")
		before, after := row(`0,"paid":1.5`), row(`8,"paid":4`)
		f.send("a", changed("u", 1, "11:00", before, after), changed("r", 2, "11:01", "null", after))
		f.wants(`{"n":108,"paid":4}`)
	})
	t.Run("an update overtakes an older snapshot", func(t *testing.T) {
		f := newFixture(t, "time: at, id: id, sum: n")
		f.send("a", changed("r", 1, "11:00", "null", row("5")),
			changed("u", 2, "11:01", row("5"), row("8")), changed("u", 3, "11:02", row("8"), row("12")))
		f.apply(2, 0, 1)
		f.wants(`{"n":112}`)
	})
}

func TestADeleteRefillsARecentListThatWasTrimmed(t *testing.T) {
	f := newFixture(t, "time: at, id: id, recent: {seen: {from: film, max: 2}}")
	var rows []string
	for i, film := range []string{"z", "w", "x", "y", "z"} {
		rows = append(rows, order(fmt.Sprint("row ", i), fmt.Sprint("10:0", i), `"film":"`+film+`"`))
		f.send("", changed("c", i+1, "11:00", "null", rows[i]))
	}
	f.wants(`{"n":100,"seen":["z","y"]}`)
	f.send("", changed("d", 6, "11:01", rows[4], "null"))
	f.wants(`{"n":100,"seen":["y","x"]}`)
	f.send("", changed("d", 7, "11:02", rows[1], "null"), changed("d", 8, "11:03", rows[3], "null"))
	f.wants(`{"n":100,"seen":["x","z"]}`)
}
