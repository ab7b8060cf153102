package realtime

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"feeder/test/e2e"
)

// savedOrders returns what Debezium wrote, with its default settings, for the statements in debezium/orders_test.go.
func savedOrders(t *testing.T, database string) (messages []string) {
	t.Helper()
	packed, err := os.ReadFile("../../debezium/testdata/" + database + "-orders.json.gz")
	e2e.Must(t, err)
	r, err := gzip.NewReader(bytes.NewReader(packed))
	e2e.Must(t, err)
	var changes []struct{ Topic, JSON string }
	e2e.Must(t, json.NewDecoder(r).Decode(&changes))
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
			p := e2e.NewProject(t, e2e.FromLake)
			top := p.NewTopic(1)
			p.Configure(e2e.FromLake + "realtime: {source: {kafka: " + top.Name + "}, time: placed, " + c.id + "fields: {id: customer}, sum: amount}")
			p.Worker()
			p.Write("lake/dt=2026-03-01/_MANIFEST.json", `{"arrived_until":"2026-03-02T01:00:00Z"}`)
			p.Baseline("2026-03-01", "id,amount\n1,10.25\n2,0.25\n")
			changes := savedOrders(t, database)[1:]
			top.Send(changes[:5]...)
			awaitValue(p, "1", `{"amount":37.75}`)
			sums := func(first, second string) {
				t.Helper()
				awaitValue(p, "1", `{"amount":`+first+`}`)
				awaitValue(p, "2", `{"amount":`+second+`}`)
			}

			t.Log("Redis loses the later changes, and then the connector sends them all again")
			restore := dumpEvents(p, "{")
			top.Send(changes[5:]...)
			p.CaughtUp()
			sums("300.25", "20.75")
			setAside(p, c.letters...)
			restore()
			sums("300.25", "20.75")
			top.Send(changes[:9]...)
			p.CaughtUp()
			sums("300.25", "20.75")

			t.Log("a baseline that has the changes, and a rollback to one that lacks them")
			p.Baseline("2026-03-02", "id,amount\n1,300.5\n2,21\n")
			sums("300.5", "21")
			p.Do(0, "rollback")
			sums("300.25", "20.75")
		})
	}
}

func TestAChangeToAnOldRowCountsOnceTheBatchJobCannotHaveSeenIt(t *testing.T) {
	p, top := e2e.NewEventProject(t, 1, "sum: clicks")
	p.Worker()
	p.Land("2026-03-01", e2e.ClicksOf(1000))
	files, err := os.ReadDir(p.Dir + "/lake/dt=2026-03-01")
	e2e.Must(t, err)
	for _, file := range files {
		e2e.Must(t, os.Chtimes(p.Dir+"/lake/dt=2026-03-01/"+file.Name(), time.Time{}, e2e.March("02 02:00")))
	}
	p.Do(0, "run")
	change := func(op, when, before, after string) string {
		return fmt.Sprintf(`{"op":%q,"source":{"connector":"mysql","ts_ms":%d},"before":%s,"after":%s}`,
			op, e2e.March(when).UnixMilli(), before, after)
	}
	row := func(id, when string, clicks int) string {
		return e2e.EventOf(id, 1, when, fmt.Sprint(`"clicks":`, clicks))
	}
	top.Send(
		change("d", "01 23:00", row("in the baseline", "01 10:00", 500), "null"),
		change("d", "02 01:00", row("in doubt", "01 10:00", 400), "null"),
		change("d", "02 03:00", row("deleted", "01 10:00", 300), "null"),
		change("u", "02 01:00", row("restamped", "01 10:00", 50), row("restamped", "02 01:00", 70)),
		change("c", "02 04:00", "null", row("backdated", "01 10:00", 1)))
	p.CaughtUp()
	p.Reads("1", `{"clicks":721}`)
	setAside(p, "arrived_until")
	e2e.Contains(t, p.Alerts(), "late")
}

// logged returns a change from PostgreSQL at a place in its log.
func logged(op string, lsn int, when, before, after string) string {
	return fmt.Sprintf(`{"op":%q,"source":{"connector":"postgresql","lsn":%d,"ts_ms":%d},"before":%s,"after":%s}`,
		op, lsn, e2e.March(when).UnixMilli(), before, after)
}

func TestAChangeThatASwitchLeavesInDoubtAlerts(t *testing.T) {
	p, top := e2e.NewEventProject(t, 1, "sum: clicks")
	p.Worker()
	p.Baseline("2026-03-01", e2e.ClicksOf(1000))
	top.Send(logged("d", 1, "03 01:04", e2e.EventOf("a", 1, "02 10:00", `"clicks":5`), "null"))
	p.CaughtUp()
	e2e.Equal(t, "late before the switch", strings.Contains(p.Alerts(), "late"), false)

	p.Write("lake/dt=2026-03-02/_MANIFEST.json", `{"arrived_until":"2026-03-03T01:02:00Z"}`)
	p.Baseline("2026-03-02", e2e.ClicksOf(1001))
	e2e.Contains(t, p.Alerts(), "late")

	p.Write("lake/dt=2026-03-03/_MANIFEST.json", `{"arrived_until":"2026-03-04T01:00:00Z"}`)
	p.Baseline("2026-03-03", e2e.ClicksOf(996))
	e2e.Equal(t, "late once a baseline has the change", strings.Contains(p.Alerts(), "late"), false)
}

func TestASnapshotAddsNoRowThatIsCountedOrInTheBaseline(t *testing.T) {
	p, top := e2e.NewEventProject(t, 1, "sum: clicks, late: compensate")
	p.Configure(strings.Replace(p.Pipeline, "id: event, ", "", 1))
	p.Worker()
	p.Write("lake/dt=2026-03-01/_MANIFEST.json", `{"arrived_until":"2026-03-02T01:00:00Z"}`)
	p.Baseline("2026-03-01", e2e.ClicksOf(1000))
	old := e2e.EventOf("old", 1, "01 10:00", `"clicks":1000`)
	a, b := e2e.EventOf("a", 1, "02 10:00", `"clicks":5`), e2e.EventOf("b", 1, "02 10:00", `"clicks":20`)
	top.Send(logged("r", 1, "02 11:00", "null", old), logged("r", 1, "02 11:00", "null", a), logged("r", 1, "02 11:00", "null", b))
	p.CaughtUp()
	p.Reads("1", `{"clicks":1025}`)

	top.Send(logged("r", 9, "02 12:00", "null", old), logged("r", 9, "02 12:00", "null", a))
	p.CaughtUp()
	p.Reads("1", `{"clicks":1025}`)
	setAside(p, "without realtime.id")
}

func TestAnInsertThatOvertakesADeleteWaitsForAReplay(t *testing.T) {
	p, top := e2e.NewEventProject(t, 1, "sum: clicks")
	p.Worker()
	p.Baseline("2026-03-01", e2e.ClicksOf(1000))
	first, second := e2e.EventOf("a", 1, "02 10:00", `"clicks":5`), e2e.EventOf("a", 1, "02 10:02", `"clicks":300`)
	top.Send(
		logged("c", 1, "02 10:00", "null", first),
		logged("c", 3, "02 10:02", "null", second),
		logged("d", 2, "02 10:01", first, "null"))
	p.CaughtUp()
	setAside(p, "another insert with its id")
	p.Do(0, "dlq replay")
	p.Reads("1", `{"clicks":1300}`)
	setAside(p)
}

func TestADeletedRowLeavesItsRecentList(t *testing.T) {
	p, top := e2e.NewEventProject(t, 1, "recent: {liked: film}")
	p.Worker()
	p.Baseline("2026-03-01", e2e.ClicksOf(0))
	like := func(film, when string) string { return e2e.EventOf(when, 1, when, `"film":"`+film+`"`) }
	for i, row := range []string{like("x", "02 10:00"), like("y", "02 10:01"), like("z", "02 10:02"), like("x", "02 10:03")} {
		top.Send(logged("c", i+1, "02 10:04", "null", row))
	}
	top.Send(
		logged("d", 5, "02 11:00", like("y", "02 10:01"), "null"),
		logged("d", 6, "02 11:00", like("x", "02 10:00"), "null"),
		logged("d", 7, "02 11:00", `{"event":"02 10:02","id":null,"at":null,"film":null}`, "null"))
	p.CaughtUp()
	p.Reads("1", `{"clicks":0,"liked":["x","z"]}`)
	setAside(p, "REPLICA IDENTITY FULL")
}

func TestFlattenedChangesThatHideWhatHappenedAreSetAside(t *testing.T) {
	p, top := e2e.NewEventProject(t, 1, "sum: clicks, latest: genre")
	p.Worker()
	p.Baseline("2026-03-01", e2e.ClicksOf(100))
	top.Send(
		e2e.EventOf("a", 1, "02 10:00", `"clicks":5,"__op":"c"`), "",
		e2e.EventOf("b", 1, "02 10:01", `"clicks":20,"__op":"c","__deleted":"false"`),
		e2e.EventOf("a", 1, "02 10:00", `"clicks":5,"__op":"d","__deleted":"true"`), "",
		e2e.EventOf("c", 1, "02 10:02", `"clicks":300,"__deleted":"false"`))
	p.CaughtUp()
	p.Reads("1", `{"clicks":120,"genre":null}`)
	setAside(p, "delete.tombstone.handling.mode=rewrite", "add.fields=op")
}
