package intake

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/source/file"
	"feeder/internal/source/snapshot"
	"feeder/internal/spec"
)

const firstDay, secondDay = "2026-03-01", "2026-03-02"

// contract is what every source must do. Each ability is tried where it is stated, and shown to be absent where it is not.
var contract = map[string]func(subject){
	"is read whole":                      subject.isReadWhole,
	"has a digest that follows its data": subject.hasADigest,
	"goes on after any page":             subject.goesOnAfterAnyPage,
	"is transformed":                     subject.isTransformed,
	"names a column that it lacks":       subject.namesAMissingColumn,
	"Wait":                               subject.waits,
	"Partitions":                         subject.hasPartitions,
	"Shards":                             subject.hasShards,
	"Resume":                             subject.resumes,
	"Edits":                              subject.meetsAnEdit,
}

func TestEverySourceKeepsTheContract(t *testing.T) {
	for sourceType, servers := range fixtures {
		for server, start := range servers {
			t.Run(string(sourceType)+"/"+server, func(t *testing.T) {
				for name, check := range contract {
					t.Run(name, func(t *testing.T) {
						s := subject{T: t, fixture: start(t)}
						s.put(firstDay, users())
						_, p := s.pipeline(whole)
						if p.Source.Type() != sourceType {
							t.Fatalf("the fixture is a %s source", p.Source.Type())
						}
						s.can = p.Source.Can()
						check(s)
					})
				}
			})
		}
	}
}

func TestEveryDriverIsStatedWiredAndInTheSuite(t *testing.T) {
	stated := slices.Sorted(slices.Values(spec.SourceTypes()))
	if wired := slices.Sorted(maps.Keys(drivers)); !slices.Equal(stated, wired) {
		t.Errorf("package spec states %v, and drivers has %v", stated, wired)
	}
	for sourceType := range drivers {
		if len(fixtures[sourceType]) == 0 {
			t.Errorf("the %s driver has no entry in fixtures", sourceType)
		}
	}
	for ability := range reflect.TypeFor[spec.Abilities]().Fields() {
		if contract[ability.Name] == nil {
			t.Errorf("the contract does not try the ability %s", ability.Name)
		}
	}
}

func TestADriverThatDiffersFromItsStatementIsRefused(t *testing.T) {
	var plain struct{ source.Feed }
	for _, c := range []struct {
		can  spec.Abilities
		feed source.Feed
		want string
	}{
		{spec.Abilities{}, plain, "does not state Edits"},
		{spec.Abilities{Edits: spec.EditsUnseen}, &file.Feed{}, "must state Shards"},
		{spec.Abilities{Edits: spec.EditsUnseen, Shards: true}, plain, "must state Shards"},
		{spec.Abilities{Edits: spec.EditsUnseen, Wait: true}, plain, "need Shards"},
		{spec.Abilities{Edits: spec.EditsUnseen, Resume: true}, plain, "need Shards"},
	} {
		if got := misstated(c.can, c.feed); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %q, want %q", c.can, got, c.want)
		}
	}
	if _, err := Feed(nil, spec.Default("users")); fault.KindOf(err) != fault.Config {
		t.Errorf("a source of no type gave %v", err)
	}
}

// users fill three parts or pages.
func users() (rows []row) {
	for id := 1; id <= 3*pageRows; id++ {
		rows = append(rows, row{ID: id, Name: fmt.Sprint("user", id), Seq: id})
	}
	return rows
}

// edited are the users after those with the ids have been changed.
func edited(ids ...int) []row {
	rows := users()
	for _, id := range ids {
		rows[id-1] = row{ID: id, Name: "an edited user", Seq: 100 + id}
	}
	return rows
}

// These are the settings of a pipeline that is read whole, and of one that is read by its cursor.
const (
	whole    = "kind: features, select: [name]"
	byCursor = "kind: tags, tags: [name], cursor: {column: seq}"
)

// A subject is a fixture within one check. Each of its readings makes a new driver, as another worker would.
type subject struct {
	*testing.T
	fixture
	can spec.Abilities
}

func (s subject) pipeline(settings string) (*config.Config, spec.Pipeline) {
	s.Helper()
	document := fmt.Sprintf("connections: {temporal: local, redis: local, elasticsearch: local, %s}\n"+
		"pipelines: {users: {key: id, source: {%s}, %s}}", s.connections, s.source, settings)
	cfg, err := config.Parse("feeder.yaml", []byte(document), func(string) (string, bool) { return "", false })
	must(s.T, err)
	p, err := cfg.Pipeline("users")
	must(s.T, err)
	return cfg, p
}

func (s subject) open(settings string) (source.Source, spec.Pipeline) {
	s.Helper()
	spool, remove, err := snapshot.TempSpool()
	must(s.T, err)
	s.Cleanup(func() { _ = remove() })
	cfg, p := s.pipeline(settings)
	src, err := Open(cfg, p, nil, spool)
	must(s.T, err)
	return src, p
}

func (s subject) find(src source.Source) source.Input {
	s.Helper()
	in, err := src.Find(s.Context(), time.Time{})
	must(s.T, err)
	return in
}

// plan returns the plan as it is after it has been stored.
func (s subject) plan(src source.Source, in source.Input, p spec.Pipeline) (stored source.Plan) {
	s.Helper()
	plan, err := Plan(s.Context(), src, in, p, nil, nil)
	must(s.T, err)
	data, err := json.Marshal(plan)
	must(s.T, err)
	must(s.T, json.Unmarshal(data, &stored))
	return stored
}

// linesOf gives the key and the next column of each row.
func (s subject) linesOf(batch *source.Batch) (lines []string) {
	s.Helper()
	if len(batch.Rejects) > 0 {
		s.Errorf("rejected: %+v", batch.Rejects)
	}
	for _, r := range batch.Rows {
		lines = append(lines, r.Values[0].Text()+" "+r.Values[1].Text())
	}
	return lines
}

func (s subject) read(src source.Source, plan source.Plan, first, end int) (lines []string) {
	s.Helper()
	for batch, err := range source.Batches(s.Context(), src, plan, first, end) {
		must(s.T, err)
		lines = append(lines, s.linesOf(batch)...)
	}
	return lines
}

func (s subject) load(src source.Source, in source.Input, p spec.Pipeline) []string {
	s.Helper()
	plan := s.plan(src, in, p)
	lines := s.read(src, plan, 0, len(plan.Shards))
	must(s.T, src.Verify(s.Context(), in))
	return lines
}

// scan stops after each page that has rows, calls between, and goes on with a new driver.
func (s subject) scan(settings string, between func()) (lines []string, _ error) {
	s.Helper()
	cfg, p := s.pipeline(settings)
	feed, err := Feed(cfg, p)
	must(s.T, err)
	q := source.Query{Want: source.Want{Key: p.Key, Select: slices.Concat(p.Select, p.Sync.Tags)}}
	q.Head, err = feed.Head(s.Context(), source.HeadRequest{Now: time.Now()})
	must(s.T, err)
	for stopped := true; stopped; between() {
		stopped = false
		feed, err := Feed(cfg, p)
		must(s.T, err)
		for page, err := range feed.Scan(s.Context(), q) {
			if err != nil {
				return lines, err
			}
			if len(page.Resume) == 0 {
				s.Fatal("a page has no Resume")
			}
			lines, q.After = append(lines, s.linesOf(&page.Batch)...), slices.Clone(page.Resume)
			if len(page.Rows) > 0 {
				stopped = true
				break
			}
		}
	}
	return lines, nil
}

func (s subject) expect(got []string, rows []row) {
	s.Helper()
	var want []string
	for _, r := range rows {
		want = append(want, fmt.Sprint(r.ID, " ", r.Name))
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		s.Errorf("got %q, want %q", got, want)
	}
}

func (s subject) expectFault(err error, kind fault.Kind) {
	s.Helper()
	if fault.KindOf(err) != kind {
		s.Errorf("got %v, want an error of the kind %s", err, kind)
	}
}

func (s subject) isReadWhole() {
	src, p := s.open(whole)
	s.expect(s.load(src, s.find(src), p), users())
}

func (s subject) hasADigest() {
	digest := func() string {
		src, _ := s.open(whole)
		sum, err := src.Digest(s.Context(), s.find(src), nil)
		must(s.T, err)
		return sum
	}
	before := digest()
	s.put(firstDay, users())
	if digest() != before {
		s.Error("the same rows, written again, have another digest")
	}
	s.put(firstDay, edited(5))
	if digest() == before {
		s.Error("other rows have the same digest")
	}
}

func (s subject) goesOnAfterAnyPage() {
	scans := 0
	lines, err := s.scan(byCursor, func() { scans++ })
	must(s.T, err)
	s.expect(lines, users())
	if scans < 3 {
		s.Errorf("the rows came in %d scans, so few were resumed", scans)
	}
}

func (s subject) isTransformed() {
	const settings = "kind: features, select: [nick], rename: {name: nick}, where: {seq: {gt: 7}}"
	src, p := s.open(settings)
	s.expect(s.load(src, s.find(src), p), users()[7:])
	lines, err := s.scan(settings, func() {})
	must(s.T, err)
	s.expect(lines, users()[7:])
}

func (s subject) namesAMissingColumn() {
	src, p := s.open("kind: features, select: [age]")
	_, err := Plan(s.Context(), src, s.find(src), p, nil, nil)
	s.expectFault(err, fault.Config)
	if err == nil || !strings.Contains(err.Error(), `"age"`) {
		s.Errorf("%v does not name the column", err)
	}
}

func (s subject) waits() {
	src, p := s.open(whole)
	afterSecondDay := time.Date(2026, time.March, 3, 1, 0, 0, 0, time.UTC)
	_, err := src.Find(s.Context(), afterSecondDay)
	if !s.can.Wait {
		must(s.T, err) // or a scheduled run would fail, where it should have waited
		return
	}
	s.expectFault(err, fault.NotReady)
	s.put(secondDay, edited(5))
	in, err := src.Find(s.Context(), afterSecondDay)
	must(s.T, err)
	s.expect(s.load(src, in, p), edited(5))
}

func (s subject) hasPartitions() {
	s.put(secondDay, edited(5))
	src, p := s.open(whole)
	in, err := src.FindPartition(s.Context(), firstDay)
	if !s.can.Partitions {
		s.expectFault(err, fault.Config)
		return
	}
	must(s.T, err)
	s.expect(s.load(src, in, p), users())
	_, err = src.FindPartition(s.Context(), "2026-02-01")
	s.expectFault(err, fault.NotReady)
}

func (s subject) hasShards() {
	src, p := s.open(whole)
	plan := s.plan(src, s.find(src), p)
	cfg, _ := s.pipeline(whole)
	var lines []string
	for shard := range slices.Backward(plan.Shards) {
		elsewhere, err := Reopen(cfg, p, nil)
		must(s.T, err)
		if !s.can.Shards {
			_, err := elsewhere.Opener(plan)
			s.expectFault(err, fault.Refused)
			return
		}
		lines = append(lines, s.read(elsewhere, plan, shard, shard+1)...)
	}
	s.expect(lines, users())
	if len(plan.Shards) < 2 {
		s.Errorf("the plan has %d shards", len(plan.Shards))
	}
}

// resumes goes by the stamp, as a run does to find the load that an earlier one left.
func (s subject) resumes() {
	src, p := s.open(whole)
	plan := s.plan(src, s.find(src), p)
	later, _ := s.open(whole)
	if same := s.find(later).Stamp == plan.Input.Stamp; same != s.can.Resume {
		s.Fatalf("a later run finds the same stamp: %t", same)
	}
	if !s.can.Resume {
		return
	}
	s.expect(append(s.read(src, plan, 0, 1), s.read(later, plan, 1, len(plan.Shards))...), users())
	s.put(firstDay, edited(5))
	s.expectFault(later.Verify(s.Context(), plan.Input), fault.BadInput)
	if s.find(later).Stamp == plan.Input.Stamp {
		s.Error("a changed input has the same stamp")
	}
}

// meetsAnEdit changes a row of the second page once the first has been read.
func (s subject) meetsAnEdit() {
	const id = pageRows + 2
	lines, err := s.scan(byCursor, sync.OnceFunc(func() { s.put(firstDay, edited(id)) }))
	if s.can.Edits == spec.EditsUnseen {
		s.expectFault(err, fault.BadInput)
		return
	}
	must(s.T, err)
	others := slices.Delete(users(), id-1, id)
	if s.can.Edits == spec.EditsHideRows {
		s.expect(slices.Compact(slices.Sorted(slices.Values(lines))), others)
		return
	}
	s.expect(lines, others)
	lines, err = s.scan(byCursor, func() {})
	must(s.T, err)
	if last := lines[len(lines)-1]; last != fmt.Sprint(id, " an edited user") {
		s.Errorf("the next scan ends with %q, and not with the edited row", last)
	}
}
