package versions

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
	"feeder/test/e2e"
)

func TestFailedCheckHoldsUntilApproved(t *testing.T) {
	next := e2e.Users(200, "new")
	var shifted, blanked, rekeyed strings.Builder
	for id := 1; id <= 200; id++ {
		fmt.Fprintf(&shifted, "%d,%d,new\n", id, 60+id%50)
		fmt.Fprintf(&blanked, "%d,,new\n", id)
		fmt.Fprintf(&rekeyed, "u%d,%d,new\n", id, 18+id%50)
	}
	const header = "id,age,edition\n"
	cases := []struct{ name, validate, content, want string }{
		{"drop", "", e2e.Users(150, "new"), "row_count.max_drop: expected at most 20% or 10 rows, found 25% (200 rows live, 150 now)"},
		{"growth", "row_count: {max_growth: 10%}", e2e.Users(300, "new"), "row_count.max_growth: expected at most 10%, found 50%"},
		{"invalid", "", next + "201,n/a!,new\n", `invalid_rows: expected at most 0.1%, found 0.4975% (1 of 201 rows), as in users.csv line 202: age "n/a!" is not an integer`},
		{"duplicate", "", next + "7,99,new\n", `duplicate_keys: expected at most 0%, found 0.4975% (1 of 201 rows), as in users.csv line 8 and users.csv line 202: key "7"`},
		{"schema", "", strings.Replace(next, "age", "years", 1), "schema.age: expected int64, found no such column"},
		{"blanked", "", header + blanked.String(), "null_rate.age: expected some values (0% null live), found 100%"},
		{"nulls", "null_rate: {age: 0%}", next + "201,,new\n", "null_rate.age: expected at most 0%, found 0.4975%"},
		{"range", "range: {age: {min: 0, max: 120}}", next + "201,430,new\n", "range.age: expected at least 0 and at most 120, found 1 row outside, as in users.csv line 202: 430"},
		{"drift", "drift: {age: 0.2}", header + shifted.String(), "drift.age: expected PSI at most 0.2, found PSI "},
		{"rekeyed", "", header + rekeyed.String(), "max_lost: expected at most half replaced by other keys, found 100%"},
		{"changed", "max_changed: 50%", next, "max_changed: expected at most 50%, found 100%"},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			p := e2e.NewProject(t, e2e.FromFile+"validate: {"+c.validate+"}")
			first := p.Publish(e2e.Users(200, "old"))
			p.Write("users.csv", c.content)
			rehearsed, held := p.Do(3, "run", "--dry-run"), p.Do(3, "run")
			e2e.Equal(t, "failed checks", len(held.Findings.Failed()), 1)
			e2e.Contains(t, held.Error, c.want)
			e2e.Equal(t, "a dry run's counts", rehearsed.Counts, held.Counts)
			e2e.Equal(t, "a dry run's failed check", rehearsed.Findings.Failed()[0].Name(), held.Findings.Failed()[0].Name())
			p.Serves(first.Version, "old")
			e2e.Equal(t, "alerts", p.Alerts(), "held")

			e2e.Equal(t, "outcome", p.Do(0, "approve", held.Version).Outcome, receipt.Published)
			e2e.Equal(t, "live", p.Status().Live.ID, held.Version)
			e2e.Equal(t, "alerts", p.Alerts(), "")
			e2e.Equal(t, "outcome of the next run", p.Do(0, "run").Outcome, receipt.Unchanged)
		})
	}
}

func TestOrdinaryChangeIsNotHeld(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	p.Publish(e2e.Users(12, "a"))
	p.Publish(e2e.Users(3, "b"))
	r := p.Publish(strings.ReplaceAll(e2e.Users(500, "c"), "\n", ",extra\n") + "501,,c,\n")
	var measured []string
	for _, finding := range r.Findings {
		measured = append(measured, finding.Name())
	}
	e2e.Contains(t, strings.Join(measured, " "), "drift.age", "null_rate.age", "row_count.max_growth", "max_changed")
}

func TestEmptyOrShrunkenInputDoesNotReplaceGoodData(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	first := p.Publish(e2e.Users(1000, "old"))
	for _, empty := range []string{"", e2e.Users(0, "")} {
		p.Write("users.csv", empty)
		e2e.Contains(t, p.Feeder(3, "run", "users", "--worker"), "1,000 rows live, 0 now", "feeder approve users")
	}
	stale := p.Status().Held.ID

	p.Write("users.csv", e2e.Users(300, "new"))
	held := p.Do(3, "run")
	e2e.Contains(t, held.Error, "1,000 rows live, 300 now")
	e2e.Equal(t, "the version held by a repeat", p.Do(3, "run").Version, held.Version)
	e2e.Equal(t, "states", p.States(), "held live")
	e2e.Contains(t, p.Do(1, "approve", stale).Error, "the held version is "+held.Version)
	p.Serves(first.Version, "old")

	e2e.Equal(t, "outcome", p.Do(0, "reject").Outcome, receipt.Rejected)
	e2e.Equal(t, "keys of the rejected version", p.Keys(held.Version), []string{})
	e2e.Equal(t, "alerts", p.Alerts(), "")
	e2e.Contains(t, p.Do(1, "approve").Error, "no version is held")

	p.Configure(e2e.FromFile + "validate: {row_count: {max_drop: 80%}}")
	p.Serves(p.Do(0, "run").Version, "new")
}

func TestDryRunWritesNothing(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	p.Write("users.csv", e2e.Users(30, "a"))
	r := p.Do(0, "run", "--dry-run")
	e2e.Equal(t, "outcome", r.Outcome, receipt.Passed)
	e2e.Equal(t, "read", r.Counts.Read, 30)
	e2e.Equal(t, "keys", p.Keys(""), []string{})
}

func TestCountsAreExactAroundABatch(t *testing.T) {
	const batch = 16384
	p := e2e.NewProject(t, e2e.FromFile)
	for _, n := range []int{batch - 1, batch, batch + 1, 2*batch + 1} {
		e2e.Equal(t, "counts", p.Publish(e2e.Users(n, "a")).Counts, receipt.Counts{Read: int64(n), Written: int64(n)})
		e2e.Equal(t, "the last row is found", p.Get(fmt.Sprint(n)).Found, true)
		e2e.Equal(t, "the row after is found", p.Get(fmt.Sprint(n+1)).Found, false)
	}
}

func TestTargetThatIsNotAsWrittenBlocksTheSwitch(t *testing.T) {
	cases := map[string]struct {
		spoil func(command []string) []string
		want  string
	}{
		"dropped": {func([]string) []string { return []string{"echo", "open"} }, "stored: expected 1,000 rows, found "},
		"altered": {func(command []string) []string {
			command[6] = strings.Replace(command[6], "new", "bad", 1)
			return command
		}, `"edition":"new"}, found {"age":`},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			p := e2e.NewProject(t, e2e.FromFile)
			x := p.ThroughProxy()
			first := p.Publish(e2e.Users(1000, "old"))
			var spoilt atomic.Bool
			x.Inject(func(command []string) ([]string, bool) {
				if e2e.RowsIn(command) > 0 && !spoilt.Swap(true) {
					command = c.spoil(command)
				}
				return command, false
			})
			p.Write("users.csv", e2e.Users(1000, "new"))
			r := p.Do(1, "run")
			e2e.Equal(t, "kind", r.ErrorKind, fault.Corrupt)
			e2e.Contains(t, r.Error, c.want)
			p.Serves(first.Version, "old")
			e2e.Equal(t, "states", p.States(), "live")
		})
	}
}

func TestEveryRowIsAccountedFor(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile+"columns: {age: int64}\nvalidate: {invalid_rows: 5%, duplicate_keys: 5%}")
	r := p.Publish(e2e.Users(100, "a") + "101,n/a!,a\n,40,a\n103,41\n7,77,later\n104,42,a\n")
	e2e.Equal(t, "counts", r.Counts, receipt.Counts{Read: 105, Written: 101, Superseded: 1, DeadLettered: 3})
	e2e.Equal(t, "the later duplicate", string(p.Get("7").Value), `{"age":77,"edition":"later"}`)
	e2e.Equal(t, "the row after the bad ones is found", p.Get("104").Found, true)

	letters := e2e.Report[dlq.DeadLetter](p, "dlq", "list", "users")
	e2e.Equal(t, "dead letters", len(letters), 3)
	e2e.Equal(t, "the first", letters[0], dlq.DeadLetter{
		Position: letters[0].Position, Place: "users.csv line 102", Key: "101", Column: "age", Reason: `age "n/a!" is not an integer`, Record: "101,n/a!,a",
	})
	e2e.Equal(t, "the second", letters[1].String(), "users.csv line 103: key id is empty")
	e2e.Equal(t, "the third's place", letters[2].Place, "users.csv line 104")
	e2e.Equal(t, "dead letters in status", p.Status().DeadLetters, 3)

	p.Write("users.csv", e2e.Users(100, "a")+"101,39,a\n103,41\n")
	e2e.Equal(t, "counts of the replay", p.Do(0, "dlq replay").Counts, receipt.Counts{Read: 102, Written: 101, DeadLettered: 1})
	e2e.Equal(t, "the mended row", string(p.Get("101").Value), `{"age":39,"edition":"a"}`)
	e2e.Contains(t, p.Feeder(0, "dlq", "drop", "users"), "dropped: 1")
	e2e.Contains(t, p.Feeder(0, "dlq", "list", "users"), "no dead letters")
}

func TestLimitOnAMisspeltColumnIsAnError(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile+"validate: {null_rate: {aeg: 1%}}")
	p.Write("users.csv", e2e.Users(5, "a"))
	e2e.Contains(t, p.Do(2, "run").Error, `validate.null_rate names "aeg"`, "age, edition")
}

func TestHeldVersionGoesWhenTheSourceTakesItBack(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	p.Publish(e2e.Users(100, "good"))
	p.Write("users.csv", e2e.Users(10, "bad"))
	held := p.Do(3, "run")
	p.Write("users.csv", e2e.Users(100, "good"))
	e2e.Contains(t, strings.Join(p.Do(0, "run").Warnings, ""), "dropped held version "+held.Version)
	e2e.Equal(t, "states", p.States(), "live")
	e2e.Equal(t, "alerts", p.Alerts(), "")
}
