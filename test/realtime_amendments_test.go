package test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

// savedOrders returns what Debezium wrote, with its default settings, for the statements in debezium/orders_test.go.
func savedOrders(t *testing.T, database string) (messages []string) {
	t.Helper()
	packed, err := os.ReadFile("debezium/testdata/" + database + "-orders.json.gz")
	must(t, err)
	r, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	var changes []struct{ Topic, JSON string }
	must(t, json.NewDecoder(r).Decode(&changes))
	for _, c := range changes {
		if strings.HasPrefix(c.Topic, "defaults.") {
			messages = append(messages, c.JSON)
		}
	}
	return messages
}

func TestSumsFollowTheUpdatesAndDeletesOfATable(t *testing.T) {
	for database, c := range map[string]struct {
		id      string
		letters []string
	}{
		"postgres": {"id: id, ", []string{"the update does not show", "REPLICA IDENTITY FULL"}},
		"mysql":    {"", nil},
	} {
		t.Run(database, func(t *testing.T) {
			p := newProject(t, fromLake)
			top := p.newTopic(1)
			p.configure(fromLake + "realtime: {source: {kafka: " + top.name + "}, time: placed, " + c.id + "fields: {id: customer}, sum: amount}")
			p.worker()
			p.write("lake/dt=2026-03-01/_MANIFEST.json", `{"arrived_until":"2026-03-02T01:00:00Z"}`)
			p.baseline("2026-03-01", "id,amount\n1,10.25\n2,0.25\n")
			changes := savedOrders(t, database)[1:]
			top.send(changes[:5]...)
			p.awaitValue("1", `{"amount":37.75}`)
			sums := func(first, second string) {
				t.Helper()
				p.awaitValue("1", `{"amount":`+first+`}`)
				p.awaitValue("2", `{"amount":`+second+`}`)
			}

			t.Log("Redis loses the later changes, and then the connector sends them all again")
			restore := p.dumpEvents("{")
			top.send(changes[5:]...)
			p.caughtUp()
			sums("300.25", "20.75")
			p.setAside(c.letters...)
			restore()
			sums("300.25", "20.75")
			top.send(changes[:9]...)
			p.caughtUp()
			sums("300.25", "20.75")

			t.Log("a baseline that has the changes, and a rollback to one that lacks them")
			p.baseline("2026-03-02", "id,amount\n1,300.5\n2,21\n")
			sums("300.5", "21")
			p.do(0, "rollback")
			sums("300.25", "20.75")
		})
	}
}

func TestAChangeToAnOldRowCountsOnceTheBatchJobCannotHaveSeenIt(t *testing.T) {
	p, top := newEventProject(t, 1, "sum: clicks")
	p.worker()
	p.land("2026-03-01", clicksOf(1000))
	files, err := os.ReadDir(p.dir + "/lake/dt=2026-03-01")
	must(t, err)
	for _, file := range files {
		must(t, os.Chtimes(p.dir+"/lake/dt=2026-03-01/"+file.Name(), time.Time{}, march("02 02:00")))
	}
	p.do(0, "run")
	change := func(op, when, before, after string) string {
		return fmt.Sprintf(`{"op":%q,"source":{"connector":"mysql","ts_ms":%d},"before":%s,"after":%s}`,
			op, march(when).UnixMilli(), before, after)
	}
	row := func(id, when string, clicks int) string { return eventOf(id, 1, when, fmt.Sprint(`"clicks":`, clicks)) }
	top.send(
		change("d", "01 23:00", row("in the baseline", "01 10:00", 500), "null"),
		change("d", "02 01:00", row("in doubt", "01 10:00", 400), "null"),
		change("d", "02 03:00", row("deleted", "01 10:00", 300), "null"),
		change("u", "02 01:00", row("restamped", "01 10:00", 50), row("restamped", "02 01:00", 70)),
		change("c", "02 04:00", "null", row("backdated", "01 10:00", 1)))
	p.caughtUp()
	p.reads("1", `{"clicks":721}`)
	p.setAside("arrived_until")
	contains(t, p.alerts(), "late")
}

// logged returns a change from PostgreSQL at a place in its log.
func logged(op string, lsn int, when, before, after string) string {
	return fmt.Sprintf(`{"op":%q,"source":{"connector":"postgresql","lsn":%d,"ts_ms":%d},"before":%s,"after":%s}`,
		op, lsn, march(when).UnixMilli(), before, after)
}

func TestAChangeThatASwitchLeavesInDoubtAlerts(t *testing.T) {
	p, top := newEventProject(t, 1, "sum: clicks")
	p.worker()
	p.baseline("2026-03-01", clicksOf(1000))
	top.send(logged("d", 1, "03 01:04", eventOf("a", 1, "02 10:00", `"clicks":5`), "null"))
	p.caughtUp()
	equal(t, "late before the switch", strings.Contains(p.alerts(), "late"), false)

	p.write("lake/dt=2026-03-02/_MANIFEST.json", `{"arrived_until":"2026-03-03T01:02:00Z"}`)
	p.baseline("2026-03-02", clicksOf(1001))
	contains(t, p.alerts(), "late")

	p.write("lake/dt=2026-03-03/_MANIFEST.json", `{"arrived_until":"2026-03-04T01:00:00Z"}`)
	p.baseline("2026-03-03", clicksOf(996))
	equal(t, "late once a baseline has the change", strings.Contains(p.alerts(), "late"), false)
}

func TestASnapshotAddsNoRowThatIsCountedOrInTheBaseline(t *testing.T) {
	p, top := newEventProject(t, 1, "sum: clicks, late: compensate")
	p.configure(strings.Replace(p.pipeline, "id: event, ", "", 1))
	p.worker()
	p.write("lake/dt=2026-03-01/_MANIFEST.json", `{"arrived_until":"2026-03-02T01:00:00Z"}`)
	p.baseline("2026-03-01", clicksOf(1000))
	old := eventOf("old", 1, "01 10:00", `"clicks":1000`)
	a, b := eventOf("a", 1, "02 10:00", `"clicks":5`), eventOf("b", 1, "02 10:00", `"clicks":20`)
	top.send(logged("r", 1, "02 11:00", "null", old), logged("r", 1, "02 11:00", "null", a), logged("r", 1, "02 11:00", "null", b))
	p.caughtUp()
	p.reads("1", `{"clicks":1025}`)

	top.send(logged("r", 9, "02 12:00", "null", old), logged("r", 9, "02 12:00", "null", a))
	p.caughtUp()
	p.reads("1", `{"clicks":1025}`)
	p.setAside("without realtime.id")
}

func TestAnInsertThatOvertakesADeleteWaitsForAReplay(t *testing.T) {
	p, top := newEventProject(t, 1, "sum: clicks")
	p.worker()
	p.baseline("2026-03-01", clicksOf(1000))
	first, second := eventOf("a", 1, "02 10:00", `"clicks":5`), eventOf("a", 1, "02 10:02", `"clicks":300`)
	top.send(
		logged("c", 1, "02 10:00", "null", first),
		logged("c", 3, "02 10:02", "null", second),
		logged("d", 2, "02 10:01", first, "null"))
	p.caughtUp()
	p.setAside("another insert with its id")
	p.do(0, "dlq replay")
	p.reads("1", `{"clicks":1300}`)
	p.setAside()
}

func TestADeletedRowLeavesItsRecentList(t *testing.T) {
	p, top := newEventProject(t, 1, "recent: {liked: film}")
	p.worker()
	p.baseline("2026-03-01", clicksOf(0))
	like := func(film, when string) string { return eventOf(when, 1, when, `"film":"`+film+`"`) }
	for i, row := range []string{like("x", "02 10:00"), like("y", "02 10:01"), like("z", "02 10:02"), like("x", "02 10:03")} {
		top.send(logged("c", i+1, "02 10:04", "null", row))
	}
	top.send(
		logged("d", 5, "02 11:00", like("y", "02 10:01"), "null"),
		logged("d", 6, "02 11:00", like("x", "02 10:00"), "null"),
		logged("d", 7, "02 11:00", `{"event":"02 10:02","id":null,"at":null,"film":null}`, "null"))
	p.caughtUp()
	p.reads("1", `{"clicks":0,"liked":["x","z"]}`)
	p.setAside("REPLICA IDENTITY FULL")
}

func TestFlattenedChangesThatHideWhatHappenedAreSetAside(t *testing.T) {
	p, top := newEventProject(t, 1, "sum: clicks, latest: genre")
	p.worker()
	p.baseline("2026-03-01", clicksOf(100))
	top.send(
		eventOf("a", 1, "02 10:00", `"clicks":5,"__op":"c"`), "",
		eventOf("b", 1, "02 10:01", `"clicks":20,"__op":"c","__deleted":"false"`),
		eventOf("a", 1, "02 10:00", `"clicks":5,"__op":"d","__deleted":"true"`), "",
		eventOf("c", 1, "02 10:02", `"clicks":300,"__deleted":"false"`))
	p.caughtUp()
	p.reads("1", `{"clicks":120,"genre":null}`)
	p.setAside("delete.tombstone.handling.mode=rewrite", "add.fields=op")
}
