package test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
)

func TestFailedCheckHoldsUntilApproved(t *testing.T) {
	next := users(200, "new")
	var shifted, blanked, rekeyed strings.Builder
	for id := 1; id <= 200; id++ {
		fmt.Fprintf(&shifted, "%d,%d,new\n", id, 60+id%50)
		fmt.Fprintf(&blanked, "%d,,new\n", id)
		fmt.Fprintf(&rekeyed, "u%d,%d,new\n", id, 18+id%50)
	}
	const header = "id,age,edition\n"
	cases := []struct{ name, validate, content, want string }{
		{"drop", "", users(150, "new"), "row_count.max_drop: expected at most 20% or 10 rows, found 25% (200 rows live, 150 now)"},
		{"growth", "row_count: {max_growth: 10%}", users(300, "new"), "row_count.max_growth: expected at most 10%, found 50%"},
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
			p := newProject(t, fromFile+"validate: {"+c.validate+"}")
			first := p.publish(users(200, "old"))
			p.write("users.csv", c.content)
			rehearsed, held := p.do(3, "run", "--dry-run"), p.do(3, "run")
			equal(t, "failed checks", len(held.Findings.Failed()), 1)
			contains(t, held.Error, c.want)
			equal(t, "a dry run's counts", rehearsed.Counts, held.Counts)
			equal(t, "a dry run's failed check", rehearsed.Findings.Failed()[0].Name(), held.Findings.Failed()[0].Name())
			p.serves(first.Version, "old")
			equal(t, "alerts", p.alerts(), "held")

			equal(t, "outcome", p.do(0, "approve", held.Version).Outcome, receipt.Published)
			equal(t, "live", p.status().Live.ID, held.Version)
			equal(t, "alerts", p.alerts(), "")
			equal(t, "outcome of the next run", p.do(0, "run").Outcome, receipt.Unchanged)
		})
	}
}

func TestOrdinaryChangeIsNotHeld(t *testing.T) {
	p := newProject(t, fromFile)
	p.publish(users(12, "a"))
	p.publish(users(3, "b"))
	r := p.publish(strings.ReplaceAll(users(500, "c"), "\n", ",extra\n") + "501,,c,\n")
	var measured []string
	for _, finding := range r.Findings {
		measured = append(measured, finding.Name())
	}
	contains(t, strings.Join(measured, " "), "drift.age", "null_rate.age", "row_count.max_growth", "max_changed")
}

func TestEmptyOrShrunkenInputDoesNotReplaceGoodData(t *testing.T) {
	p := newProject(t, fromFile)
	first := p.publish(users(1000, "old"))
	for _, empty := range []string{"", users(0, "")} {
		p.write("users.csv", empty)
		contains(t, p.feeder(3, "run", "users", "--worker"), "1,000 rows live, 0 now", "feeder approve users")
	}
	stale := p.status().Held.ID

	p.write("users.csv", users(300, "new"))
	held := p.do(3, "run")
	contains(t, held.Error, "1,000 rows live, 300 now")
	equal(t, "the version held by a repeat", p.do(3, "run").Version, held.Version)
	equal(t, "states", p.states(), "held live")
	contains(t, p.do(1, "approve", stale).Error, "the held version is "+held.Version)
	p.serves(first.Version, "old")

	equal(t, "outcome", p.do(0, "reject").Outcome, receipt.Rejected)
	equal(t, "keys of the rejected version", p.keys(held.Version), []string{})
	equal(t, "alerts", p.alerts(), "")
	contains(t, p.do(1, "approve").Error, "no version is held")

	p.configure(fromFile + "validate: {row_count: {max_drop: 80%}}")
	p.serves(p.do(0, "run").Version, "new")
}

func TestDryRunWritesNothing(t *testing.T) {
	p := newProject(t, fromFile)
	p.write("users.csv", users(30, "a"))
	r := p.do(0, "run", "--dry-run")
	equal(t, "outcome", r.Outcome, receipt.Passed)
	equal(t, "read", r.Counts.Read, 30)
	equal(t, "keys", p.keys(""), []string{})
}

func TestCountsAreExactAroundABatch(t *testing.T) {
	const batch = 16384
	p := newProject(t, fromFile)
	for _, n := range []int{batch - 1, batch, batch + 1, 2*batch + 1} {
		equal(t, "counts", p.publish(users(n, "a")).Counts, receipt.Counts{Read: int64(n), Written: int64(n)})
		equal(t, "the last row is found", p.get(fmt.Sprint(n)).Found, true)
		equal(t, "the row after is found", p.get(fmt.Sprint(n+1)).Found, false)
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
			p := newProject(t, fromFile)
			x := p.throughProxy()
			first := p.publish(users(1000, "old"))
			var spoilt atomic.Bool
			x.inject(func(command []string) ([]string, bool) {
				if rowsIn(command) > 0 && !spoilt.Swap(true) {
					command = c.spoil(command)
				}
				return command, false
			})
			p.write("users.csv", users(1000, "new"))
			r := p.do(1, "run")
			equal(t, "kind", r.ErrorKind, fault.Corrupt)
			contains(t, r.Error, c.want)
			p.serves(first.Version, "old")
			equal(t, "states", p.states(), "live")
		})
	}
}

func TestEveryRowIsAccountedFor(t *testing.T) {
	p := newProject(t, fromFile+"columns: {age: int64}\nvalidate: {invalid_rows: 5%, duplicate_keys: 5%}")
	r := p.publish(users(100, "a") + "101,n/a!,a\n,40,a\n103,41\n7,77,later\n104,42,a\n")
	equal(t, "counts", r.Counts, receipt.Counts{Read: 105, Written: 101, Superseded: 1, DeadLettered: 3})
	equal(t, "the later duplicate", string(p.get("7").Value), `{"age":77,"edition":"later"}`)
	equal(t, "the row after the bad ones is found", p.get("104").Found, true)

	letters := report[dlq.DeadLetter](p, "dlq", "list", "users")
	equal(t, "dead letters", len(letters), 3)
	equal(t, "the first", letters[0], dlq.DeadLetter{
		Position: letters[0].Position, Place: "users.csv line 102", Key: "101", Column: "age", Reason: `age "n/a!" is not an integer`, Record: "101,n/a!,a",
	})
	equal(t, "the second", letters[1].String(), "users.csv line 103: key id is empty")
	equal(t, "the third's place", letters[2].Place, "users.csv line 104")
	equal(t, "dead letters in status", p.status().DeadLetters, 3)

	p.write("users.csv", users(100, "a")+"101,39,a\n103,41\n")
	equal(t, "counts of the replay", p.do(0, "dlq replay").Counts, receipt.Counts{Read: 102, Written: 101, DeadLettered: 1})
	equal(t, "the mended row", string(p.get("101").Value), `{"age":39,"edition":"a"}`)
	contains(t, p.feeder(0, "dlq", "drop", "users"), "dropped: 1")
	contains(t, p.feeder(0, "dlq", "list", "users"), "no dead letters")
}

func TestLimitOnAMisspeltColumnIsAnError(t *testing.T) {
	p := newProject(t, fromFile+"validate: {null_rate: {aeg: 1%}}")
	p.write("users.csv", users(5, "a"))
	contains(t, p.do(2, "run").Error, `validate.null_rate names "aeg"`, "age, edition")
}

func TestHeldVersionGoesWhenTheSourceTakesItBack(t *testing.T) {
	p := newProject(t, fromFile)
	p.publish(users(100, "good"))
	p.write("users.csv", users(10, "bad"))
	held := p.do(3, "run")
	p.write("users.csv", users(100, "good"))
	contains(t, strings.Join(p.do(0, "run").Warnings, ""), "dropped held version "+held.Version)
	equal(t, "states", p.states(), "live")
	equal(t, "alerts", p.alerts(), "")
}
