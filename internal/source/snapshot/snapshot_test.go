package snapshot_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/httpapi"
	"feeder/internal/source/snapshot"
	"feeder/internal/spec"
)

var (
	one, half, word = record.IntValue(1), record.FloatValue(0.5), record.StringValue("x")
	null            record.Value
)

func list(v record.Value) record.Value { return record.ListValue(v.Type(), []record.Value{v}) }

func TestOneSchemaIsSettledOverAllPages(t *testing.T) {
	names := []string{"late", "n", "mixed", "l", "shape"}
	f := &feed{pages: []*source.Page{
		page("a", names, null, one, one, list(one), list(word)),
		{},
		page("b", append(names, "new"), one, half, word, list(half), one, word),
		page("c", []string{"n"}, record.IntValue(1<<53+1)),
	}}
	f.pages[2].Rejects = []source.Reject{{Position: 9, Key: []string{"r"}, Reason: "before"}, {Position: 11, Reason: "after"}}
	spool := newMemory()
	_, plan := prepare(t, f, byID, spool)
	equal(t, fmt.Sprint(plan.Schema), "[{id string} {late int64} {n float} {mixed string} {l list<float>} {shape string} {new string}]")
	lines, err := load(t, plan, spool)
	noError(t, err)
	equal(t, lines, []string{
		`1 {"id":"a","late":null,"n":1,"mixed":"1","l":[1],"shape":"[\"x\"]","new":null}`,
		`3 {"id":"b","late":1,"n":0.5,"mixed":"x","l":[0.5],"shape":"1","new":"x"}`,
		"movies row 2 [r]: before", "movies row 4 []: after",
		"movies row 5 [c]: n 9007199254740993 would lose digits as a float",
	})
	equal(t, f.queries, []source.Query{{Head: source.Head{Name: "movies", Detail: []byte("private")}, Want: byID, Snapshot: true, AnyOrder: true}})
}

func TestHeldTypesWinBetweenNumbersAndOverNulls(t *testing.T) {
	want := byID
	want.Held = map[string]record.Type{"a": record.Float, "b": record.Int64, "c": record.Bool, "d": record.Int64}
	f := &feed{pages: []*source.Page{page("1", []string{"a", "b", "c", "d"}, one, record.FloatValue(2), null, word)}}
	_, plan := prepare(t, f, want, newMemory())
	equal(t, fmt.Sprint(plan.Schema), "[{id string} {a float} {b int64} {c bool} {d string}]")
}

func TestShardsHaveExactCounts(t *testing.T) {
	for rows, shards := range map[int]int{0: 0, 1: 1, 100_000: 1, 100_001: 2} {
		p := page("", []string{"text"}, word)
		p.Rows = nil
		text := record.StringValue(strings.Repeat("x", 30))
		for i := range rows {
			p.Rows = append(p.Rows, record.Row{Values: []record.Value{record.StringValue(strconv.Itoa(i + 1)), text}})
		}
		spool, remove, err := snapshot.TempSpool()
		noError(t, err)
		_, plan := prepare(t, &feed{pages: []*source.Page{p}}, byID, spool)
		equal(t, []int{int(plan.Rows()), len(plan.Shards)}, []int{rows, shards})
		equal(t, plan.Schema[0].Name, "id")
		lines, err := load(t, plan, spool)
		noError(t, err)
		equal(t, len(lines), rows)
		for i, line := range lines {
			if !strings.HasPrefix(line, fmt.Sprintf(`%d {"id":"%[1]d"`, i+1)) {
				t.Fatalf("row %d is %s", i+1, line)
			}
		}
		noError(t, remove())
		_, err = load(t, plan, spool)
		equal(t, err != nil, rows > 0)
	}
}

func apiDigest(t *testing.T, size int, items ...string) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		offset, _ := strconv.Atoi(r.URL.Query().Get("offset"))
		fmt.Fprintf(w, "[%s]", strings.Join(items[offset:min(len(items), offset+size)], ","))
	}))
	defer server.Close()
	f, err := httpapi.New(spec.Source{HTTP: spec.HTTP{Paging: spec.Paging{Offset: "offset"}}}, server.URL, nil)
	noError(t, err)
	digest, _ := prepare(t, f, byID, newMemory())
	return digest
}

func TestTheDigestFollowsContentOnly(t *testing.T) {
	a, b, bad := `{"id":1,"n":1,"s":7}`, `{"id":2,"n":0.5,"s":"x"}`, `{"id":[3]}`
	digest := apiDigest(t, 9, a, b, bad)
	equal(t, apiDigest(t, 1, a, b, bad), digest)
	equal(t, apiDigest(t, 2, bad, `{"s":"x","n":0.5,"id":2}`, a), digest)
	for name, items := range map[string][]string{
		"traded values":  {`{"id":2,"n":1,"s":7}`, `{"id":1,"n":0.5,"s":"x"}`, bad},
		"a null column":  {`{"id":1,"n":1,"s":7,"z":null}`, b, bad},
		"a row thrice":   {a, a, a, b, bad},
		"no reject":      {a, b},
		"another reject": {a, b, `{"id":[4]}`},
		"nothing":        {},
	} {
		if apiDigest(t, 9, items...) == digest {
			t.Errorf("%s: the digest is the same", name)
		}
	}
}

func TestAChangedBlockIsNoticed(t *testing.T) {
	f := &feed{pages: []*source.Page{page("1", nil)}}
	for name, change := range map[string]func(*memory){
		"flipped":         func(m *memory) { m.blocks[0][len(m.blocks[0])-1] ^= 1 },
		"lost":            func(m *memory) { clear(m.blocks) },
		"another attempt": func(m *memory) { prepare(t, f, byID, m) },
	} {
		spool := newMemory()
		_, plan := prepare(t, f, byID, spool)
		change(spool)
		if _, err := load(t, plan, spool); fault.KindOf(err) != fault.Corrupt {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAFailedScanIsMadeAgain(t *testing.T) {
	broken, spool := errors.New("broken"), newMemory()
	f := &feed{pages: []*source.Page{page("1", nil), {}}}
	src := snapshot.New(f, byID, nil, spool)
	in, err := src.Find(t.Context(), time.Time{})
	noError(t, err)
	for _, cause := range []*error{&f.err, &spool.err} {
		*cause = broken
		_, err = src.Plan(t.Context(), in, byID, nil)
		equal(t, errors.Is(err, broken), true)
		*cause = nil
	}
	reports := 0
	plan, err := src.Plan(t.Context(), in, byID, func(int64) { reports++ })
	noError(t, err)
	equal(t, []int{int(plan.Rows()), reports}, []int{1, 2})
	spool.err = broken
	_, err = load(t, plan, spool)
	equal(t, errors.Is(err, broken), true)
}

func TestFindCoversUpToAWatermarkThatHasPassed(t *testing.T) {
	find := func(watermark source.Mark) source.Input {
		in, err := snapshot.New(&feed{watermark: watermark}, byID, nil, nil).Find(t.Context(), time.Time{})
		noError(t, err)
		return in
	}
	past := time.Unix(1_000_000_000, 1)
	equal(t, find(source.TimeMark(past)).Covers, past)
	equal(t, find(source.NumberMark(7)).Covers, time.Time{})
	future := find(source.TimeMark(time.Now().Add(time.Hour)))
	equal(t, future.Covers, future.ReadyAt)
	equal(t, future.Stamp == find(source.Mark{}).Stamp, false)
}
