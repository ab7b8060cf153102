package file

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/spec"
)

func march(day int) time.Time { return time.Date(2026, 3, day, 0, 0, 0, 0, time.UTC) }

func feedOf(tb testing.TB, files tree, src spec.Source) *Feed {
	tb.Helper()
	src.Marker = "_SUCCESS"
	return NewFeed(sourceOf(tb, files, src, spec.Covers{}))
}

// headOf passes the head through JSON, as a run does.
func headOf(tb testing.TB, f *Feed, req source.HeadRequest) source.Head {
	tb.Helper()
	head, err := f.Head(tb.Context(), req)
	must(tb, err)
	data, err := json.Marshal(head)
	must(tb, err)
	var stored source.Head
	must(tb, json.Unmarshal(data, &stored))
	return stored
}

// seenPage is a page with each record as its day and key, or its place if it was rejected.
type seenPage struct {
	records []string
	resume  []byte
}

func pagesOf(tb testing.TB, f *Feed, head source.Head, after []byte) ([]seenPage, error) {
	tb.Helper()
	var pages []seenPage
	for page, err := range f.Scan(tb.Context(), source.Query{Head: head, Want: byID, After: after}) {
		if err != nil {
			return pages, err
		}
		if len(page.Resume) == 0 || page.Schema[0].Name != "id" || page.Locate(1) == "" {
			tb.Fatalf("the page is incomplete: %+v", page)
		}
		seen := seenPage{resume: page.Resume}
		for _, row := range page.Rows {
			seen.records = append(seen.records, fmt.Sprintf("%d:%s", page.Time.Day(), row.Values[0].Text()))
		}
		for _, reject := range page.Rejects {
			seen.records = append(seen.records, page.Locate(reject.Position))
		}
		pages = append(pages, seen)
	}
	return pages, nil
}

func recordsOf(pages []seenPage) string {
	var records []string
	for _, page := range pages {
		records = append(records, page.records...)
	}
	return strings.Join(records, " ")
}

func checkScan(tb testing.TB, f *Feed, head source.Head, want string) {
	tb.Helper()
	if pages, err := pagesOf(tb, f, head, nil); err != nil || recordsOf(pages) != want {
		tb.Errorf("got %q, %v; want %q", recordsOf(pages), err, want)
	}
}

func csvRows(rows int) string {
	var text strings.Builder
	text.WriteString("id,v\n")
	for i := range rows {
		fmt.Fprintf(&text, "%d,x\n", i)
	}
	return text.String()
}

func TestFeedReadsAllOfTheNewestReadyInput(t *testing.T) {
	f := feedOf(t, tree{
		"dt=2026-03-01/a.csv": "id\nold\n", "dt=2026-03-01/_SUCCESS": "",
		"dt=2026-03-02/a.csv": "id\na\nb,c\n", "dt=2026-03-02/_SUCCESS": "",
		"dt=2026-03-03/a.csv": "id\nhalf\n",
	}, spec.Source{File: "dt=*"})
	head := headOf(t, f, source.HeadRequest{Now: march(9), Lower: source.TimeMark(march(8))})
	if head.Name != "dt=2026-03-02" || head.Bounded || !head.Covers.Equal(march(3)) || head.ReadyAt.IsZero() {
		t.Errorf("got %+v", head)
	}
	checkScan(t, f, head, "2:a dt=2026-03-02/a.csv line 3")

	_, err := f.Head(t.Context(), source.HeadRequest{Now: march(4), Due: march(4)})
	checkFault(t, err, fault.NotReady, "the partition for 2026-03-03 is not ready")
}

func TestScanResumesAndStopsAfterEveryPage(t *testing.T) {
	type row struct {
		ID int64 `parquet:"id"`
	}
	rows := make([]row, 2500)
	for i := range rows {
		rows[i].ID = int64(i)
	}
	files := tree{
		"dt=2026-03-01/_SUCCESS": "", "dt=2026-03-01/a.parquet": parquetOf(t, rows, parquet.MaxRowsPerRowGroup(1100)),
		"dt=2026-03-02/_SUCCESS": "",
		"dt=2026-03-03/_SUCCESS": "", "dt=2026-03-03/a.jsonl": "{\"id\":1}\n7\n{\"id\":2}\n",
		"dt=2026-03-04/_SUCCESS": "", "dt=2026-03-04/a.csv": csvRows(3000) + "bad\n", "dt=2026-03-04/b.csv.gz": gzipped(csvRows(2100)),
	}
	for incremental, records := range map[bool]int{false: 5101, true: 7604} {
		f := feedOf(t, files, spec.Source{File: "dt=*", Incremental: incremental})
		f.source.ShardBytes = 10_000
		head := headOf(t, f, source.HeadRequest{Now: march(9)})
		all, err := pagesOf(t, f, head, nil)
		must(t, err)
		read := 0
		for i, page := range all {
			read += len(page.records)
			rest, err := pagesOf(t, f, head, page.resume)
			if err != nil || recordsOf(rest) != recordsOf(all[i+1:]) {
				t.Fatalf("resuming after page %d gave other records, or %v", i, err)
			}
			n := 0
			for range f.Scan(t.Context(), source.Query{Head: head, Want: byID}) {
				n++
				if n > i {
					break
				}
			}
		}
		if read != records {
			t.Errorf("read %d records, want %d", read, records)
		}
	}
}

func TestResumedScanNeitherPlansNorRereads(t *testing.T) {
	f := feedOf(t, tree{"d/_SUCCESS": "", "d/a.csv": "id\na\n", "d/b.csv": "id\nb\n"}, spec.Source{})
	head := headOf(t, f, source.HeadRequest{})
	all, err := pagesOf(t, f, head, nil)
	must(t, err)
	store := &openLog{Store: f.source.Files.Store}
	f.source.Files.Store = store
	rest, err := pagesOf(t, f, head, all[slices.IndexFunc(all, func(p seenPage) bool { return len(p.records) > 0 })].resume)
	if err != nil || recordsOf(rest) != "1:b" || !slices.Equal(store.names, []string{"b.csv"}) {
		t.Errorf("got %q, %v from %v", recordsOf(rest), err, store.names)
	}
}

func TestLongPlanYieldsEmptyPages(t *testing.T) {
	f := feedOf(t, tree{"u.csv": csvRows(500_000)}, spec.Source{})
	head := headOf(t, f, source.HeadRequest{})
	var empty [][]byte
	for page, err := range f.Scan(t.Context(), source.Query{Head: head, Want: byID}) {
		must(t, err)
		if len(page.Rows) > 0 {
			break
		}
		empty = append(empty, page.Resume)
	}
	if len(empty) < 4 {
		t.Fatalf("%d pages came before the first row", len(empty))
	}
	for page, err := range f.Scan(t.Context(), source.Query{Head: head, Want: byID, After: empty[0]}) {
		if err != nil || len(page.Rows) > 0 {
			t.Errorf("a scan that was stopped while it planned did not plan again: %v", err)
		}
		break
	}
}

func TestInputThatChangesAfterHeadIsBadInput(t *testing.T) {
	for _, incremental := range []bool{false, true} {
		for _, pagesBefore := range []int{0, 2} {
			f := feedOf(t, tree{"dt=2026-03-01/_SUCCESS": "", "dt=2026-03-01/a.csv": "id\na\n"}, spec.Source{File: "dt=*", Incremental: incremental})
			head := headOf(t, f, source.HeadRequest{Now: march(9)})
			changeAt := func(pages int) {
				if pages == pagesBefore {
					tree{"dt=2026-03-01/b.csv": "id\nb\n"}.write(t, f.source.spec.Root)
				}
			}
			changeAt(0)
			var last error
			pages := 0
			for _, last = range f.Scan(t.Context(), source.Query{Head: head, Want: byID}) {
				pages++
				changeAt(pages)
			}
			checkFault(t, last, fault.BadInput, "during the run")
		}
	}
}

func TestFeedRefusesWhatItCannotTrust(t *testing.T) {
	f := feedOf(t, tree{"d/_SUCCESS": "", "d/a.csv": "id\na\n", "d/_MANIFEST.json": `{"rows": 2}`}, spec.Source{})
	head := headOf(t, f, source.HeadRequest{})
	_, err := pagesOf(t, f, head, nil)
	checkFault(t, err, fault.BadInput, "d has 1 records, but its _MANIFEST.json states 2")
	for _, after := range []string{"short", "a place of another feed"} {
		_, err = pagesOf(t, f, head, []byte(after))
		checkFault(t, err, fault.BadInput, "cannot be read")
	}
}

func TestRejectsHaveTheirKeyOnlyWhereItIsCertain(t *testing.T) {
	type row struct {
		N  string `parquet:"n"`
		ID string `parquet:"id"`
		At int64  `parquet:"at"`
	}
	want := source.Want{Key: []string{"id", "at"}, Declared: types{"n": record.Int64}}
	for name, c := range map[string]struct{ content, keys string }{
		"u.csv": {"n,id,at\n1,ok,1\nx,a,7\n1,b,7,8\nx,,7\nx,\\N,7\nn,id,at\n", "[[a 7] [] [] [] []]"},
		"u.jsonl": {`{"n":"x","id":"a","at":7.0}
			{"id":"b","at":7,"n":NaN}
			{"n":"x","id":"c","at":7,"id":"d"}
			{"n":1,"n":2,"id":"e","at":7}
			{"n":"x","id":"f"}
			{"id":["g"],"at":7}`, "[[a 7] [b 7] [] [e 7] [] []]"},
		"u.parquet": {parquetOf(t, []row{{"x", "a", 7}, {"1", "\xff", 7}, {"x", "\xff", 7}}), "[[a 7] [] []]"},
	} {
		got, err := load(t, sourceOf(t, tree{name: c.content}, spec.Source{}, spec.Covers{}), want)
		must(t, err)
		var keys [][]string
		for _, reject := range got.rejects {
			keys = append(keys, reject.Key)
		}
		if fmt.Sprint(keys) != c.keys {
			t.Errorf("%s: got %v, want %s", name, keys, c.keys)
		}
	}
}

func TestTagsFromEveryFormat(t *testing.T) {
	type ints struct {
		V []int64 `parquet:"v,list"`
	}
	tags := source.Want{Declared: types{"v": record.ListOf(record.String)}}
	one := func(node parquet.Node, values ...any) tree { return tree{"u.parquet": scalars(t, node, values...)} }
	const schema = "v:list<string> / "
	play(t, []scenario{
		{name: "csv", files: tree{"u.csv": "v,n\na|b,1\n\"[\"\"c\"\",2]\",1\n007,1\n,1\n"}, want: tags,
			expect: `v:list<string> n:int64 / [["a","b"] 1] / [["c","2"] 1] / [["007"] 1] / [null 1]`},
		{name: "jsonl", files: tree{"u.jsonl": `{"v":"a|b"}` + "\n" + `{"v":[1,2]}` + "\n" + `{"v":7}` + "\n" + `{"v":true}` + "\n" + `{"v":""}` + "\n" + `{"v":{}}`}, want: tags,
			expect: schema + `[["a","b"]] / [["1","2"]] / [["7"]] / [["true"]] / [null] / u.jsonl line 6: v {} is not a list<string>`},
		{name: "strings", files: one(parquet.String(), "a|b", `["c"]`, "d", ""), want: tags, expect: schema + `[["a","b"]] / [["c"]] / [["d"]] / [null]`},
		{name: "list of ints", files: tree{"u.parquet": parquetOf(t, []ints{{[]int64{1, 2}}})}, want: tags, expect: schema + `[["1","2"]]`},
		{name: "int", files: one(parquet.Int(64), int64(7)), want: tags, expect: schema + `[["7"]]`},
		{name: "float", files: one(parquet.Leaf(parquet.DoubleType), 7.0, 0.5), want: tags, expect: schema + `[["7"]] / [["0.5"]]`},
		{name: "bool", files: one(parquet.Leaf(parquet.BooleanType), true), want: tags, expect: schema + `[["true"]]`},
		{name: "date", files: one(parquet.Date(), int32(20513)), want: tags, expect: schema + `[["2026-03-01"]]`},
		{name: "time", files: one(parquet.Timestamp(parquet.Millisecond), int64(0)), want: tags, expect: schema + `[["1970-01-01T00:00:00Z"]]`},
		{name: "decimal", files: one(parquet.Decimal(2, 9, parquet.Int32Type), int32(-125)), want: tags, expect: schema + `[["-1.25"]]`},
	})
}
