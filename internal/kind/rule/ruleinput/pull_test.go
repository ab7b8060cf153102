package ruleinput_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"feeder/internal/fault"
	"feeder/internal/kind/rule"
	"feeder/internal/kind/rule/ruleinput"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/site/intake"
	"feeder/internal/source/database"
	"feeder/internal/source/httpapi"
	"feeder/internal/spec"
)

// pullAPI answers each request with the next body. The first is for the watermark alone.
func pullAPI(t *testing.T, bodies ...string) (ruleinput.Snapshot, error) {
	t.Helper()
	var requests atomic.Int64
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, bodies[min(int(requests.Add(1)), len(bodies))-1])
	}))
	defer api.Close()
	p := spec.Default("editorial")
	p.Rules.Snapshot = cms
	p.Source.HTTP = spec.HTTP{URL: api.URL, Items: "items", Watermark: "at", Paging: spec.Paging{Token: "next", Param: "page"}}
	feed, err := httpapi.New(p.Source, api.URL, nil)
	equal(t, err, nil)
	return ruleinput.Pull(t.Context(), feed, p, noon, nil)
}

func summary(snap ruleinput.Snapshot) string {
	var parts []string
	for r := range snap.Rules.All() {
		parts = append(parts, r.ID+"="+r.Item)
	}
	for bad := range snap.Invalid.All() {
		parts = append(parts, "!"+bad.ID)
	}
	return fmt.Sprintf("%d read, %d ignored: %s", snap.Read, snap.Ignored, strings.Join(parts, " "))
}

func TestPullReadsEveryPageOfAnAPIOrFails(t *testing.T) {
	row := func(id, item, more string) string {
		return fmt.Sprintf(`{"meta":{"key":%s},"modified":1772362800,"status":"OFFLINE","target":{"id":%s}%s}`, id, item, more)
	}
	first := `{"at":"2026-03-01T11:30:00Z","next":"2","items":[` + row("7", "9007199254740993", `,"scene":1`) + "," + row("8", "1", `,"group":"g"`) + `]}`
	second := `{"at":"2026-03-01T11:59:00Z","items":[{"status":"DRAFT"},` + row(`"a7"`, `"007"`, `,"scene":"home"`) + "," +
		row("9", "null", `,"group":"g"`) + "," + row("10", "1", `,"status":"twice"`) + `,5]}`
	snap, err := pullAPI(t, second, first, second)
	equal(t, err, nil)
	equal(t, summary(snap), "7 read, 1 ignored: 7=9007199254740993 8=1 a7=007 !9 !10 !")
	equal(t, snap.AsOf, noon.Add(-30*time.Minute))
	equal(t, snap.Invalid.First(1)[0].Column, "target.id")

	_, err = pullAPI(t, first, first, second[:60])
	fails(t, err, "", "cut short")
	_, err = pullAPI(t, `{"at":"2026-03-01T13:00:00Z","items":[]}`)
	fails(t, err, fault.BadInput, "in the future")
	_, err = pullAPI(t, `{"at":42,"items":[]}`)
	fails(t, err, fault.BadInput, "not a time")
	snap, err = pullAPI(t, `{"at":1772366402000,"items":[]}`)
	equal(t, err, nil)
	equal(t, snap.AsOf, noon)
}

func TestPullTakesAFilesTimeOnlyFromItsManifest(t *testing.T) {
	for name, content := range map[string]string{
		"rules.csv": "id,updated_at,action,item,\n7,1772362800,block,007,x\na7,2026-03-01 11:00,pin,12,\nbad,soon,pin,1,\n",
		"rules.jsonl": `{"id":7,"updated_at":1772362800,"action":"block","item":"007"}` + "\n" +
			`{"id":"a7","updated_at":"2026-03-01 11:00","action":"pin","item":12.0}` + "\n" + `{"id":"bad","updated_at":1,"action":"pin","item":[1]}` + "\n",
	} {
		p := spec.Default("editorial")
		root := t.TempDir()
		p.Source.File, p.Source.Marker = filepath.Join(root, "dt=*"), ""
		folder := filepath.Join(root, "dt=2026-03-01")
		equal(t, os.Mkdir(folder, 0o700), nil)
		equal(t, os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600), nil)
		feed, err := intake.Feed(nil, p)
		equal(t, err, nil)
		for _, asOf := range []time.Time{{}, noon.Add(-time.Minute)} {
			snap, err := ruleinput.Pull(t.Context(), feed, p, noon, nil)
			equal(t, err, nil)
			equal(t, summary(snap), "3 read, 0 ignored: 7=007 a7=12 !bad")
			equal(t, snap.AsOf, asOf)
			equal(t, os.WriteFile(filepath.Join(folder, "_MANIFEST.json"), []byte(`{"covers_until":"2026-03-01T11:59:00Z"}`), 0o600), nil)
		}
	}
}

func TestAnInvalidMemberSetsItsGroupAsideExceptTheBlocks(t *testing.T) {
	p := spec.Default("editorial")
	p.Source.File = filepath.Join(t.TempDir(), "rules.csv")
	content := "id,updated_at,action,item,group\n" +
		"a,2026-03-01,pin,1,h\nb,2026-03-01,block,2,g\nc,2026-03-01,pin,3,\nd,2026-03-01,pin,4,g\ne,2026-03-01,pin,,g\n"
	equal(t, os.WriteFile(p.Source.File, []byte(content), 0o600), nil)
	feed, err := intake.Feed(nil, p)
	equal(t, err, nil)
	snap, err := ruleinput.Pull(t.Context(), feed, p, noon, nil)
	equal(t, err, nil)
	equal(t, summary(snap), "5 read, 0 ignored: a=1 b=2 c=3 !e !d")
	equal(t, strings.HasSuffix(snap.Flawed(2)[1].Place, "line 5"), true)
}

func TestIDsThatPandasWroteAsFloatsNameTheirItems(t *testing.T) {
	for items, want := range map[[2]string]string{{"123.0", "40.0"}: "a=123 b=40 c=", {"1.0", "1.1"}: "a=1.0 b=1.1 c="} {
		p := spec.Default("editorial")
		p.Source.File = filepath.Join(t.TempDir(), "rules.csv")
		content := fmt.Sprintf("id,updated_at,action,item,author\na,2026-03-01,block,%s,\nb,2026-03-01,pin,%s,\nc,2026-03-01,block_author,,9.0\n", items[0], items[1])
		equal(t, os.WriteFile(p.Source.File, []byte(content), 0o600), nil)
		feed, err := intake.Feed(nil, p)
		equal(t, err, nil)
		snap, err := ruleinput.Pull(t.Context(), feed, p, noon, nil)
		equal(t, err, nil)
		equal(t, summary(snap), "3 read, 0 ignored: "+want)
		equal(t, snap.Rules.First(3)[2].Author, "9")
	}
}

func TestPullReadsATableWithJSONAndColumnsThatItCannotRead(t *testing.T) {
	url, db := stacktest.Database(t, stacktest.Postgres)
	_, err := db.ExecContext(t.Context(), `CREATE TABLE cms (meta jsonb, modified timestamptz, status text, "target.id" bigint, live bool, photo bytea);
		INSERT INTO cms VALUES ('{"key":7}', '2026-03-01 11:00:00.000001Z', 'OFFLINE', 9007199254740993, true, 'x'), ('{"key":"a7"}', NULL, 'OFFLINE', 1, NULL, NULL)`)
	equal(t, err, nil)
	p := spec.Default("editorial")
	p.Rules.Snapshot, p.Source.Database.Table = cms, "cms"
	feed, err := database.New(p.Source, url, "")
	equal(t, err, nil)
	snap, err := ruleinput.Pull(t.Context(), feed, p, noon, nil)
	equal(t, err, nil)
	equal(t, summary(snap), "2 read, 0 ignored: 7=9007199254740993 !a7")
	equal(t, snap.Rules.First(1)[0].UpdatedAt, noon.Add(time.Microsecond-time.Hour))
}

func TestPullSetsAsideAGroupThatCannotBeWrittenAtOnce(t *testing.T) {
	const record = `{"meta":{"key":"%s%d"},"modified":1772362800,"status":%q,"target":{"id":1},"group":%[1]q}`
	rows := []string{fmt.Sprintf(record, "large", -1, "OFFLINE")}
	for group, pins := range map[string]int{"full": rule.MaxGroup, "large": rule.MaxGroup + 1} {
		for i := range pins {
			rows = append(rows, fmt.Sprintf(record, group, i, "pin"))
		}
	}
	snap, err := pullAPI(t, `{"at":"2026-03-01T11:30:00Z","items":[`+strings.Join(rows, ",")+`]}`)
	equal(t, err, nil)
	equal(t, []int{snap.Rules.Len(), snap.Invalid.Len()}, []int{rule.MaxGroup + 1, rule.MaxGroup + 1})
	equal(t, strings.Contains(snap.Invalid.First(1)[0].Reason, `"large" has more than 1000`), true)
}

func TestPullCountsTheInvalidRecordsThatMayBeBlocks(t *testing.T) {
	for record, want := range map[string]int64{
		`{"meta":{"key":"b"},"modified":1772362800,"status":"OFFLINE"}`:                          1,
		`{"meta":{"key":"b"},"modified":"soon","status":"OFFLINE","target":{"id":2}}`:            1,
		`{"meta":{"key":"b"},"modified":1772362800,"status":"OFLINE","target":{"id":2}}`:         1,
		`{"meta":{"key":"b"},"modified":1772362800,"status":3,"target":{"id":2},"value":"much"}`: 0,
		`{"meta":{"key":"b"},"modified":"soon","status":"ONLINE"}`:                               0,
		`5`: 1,
	} {
		snap, err := pullAPI(t, `{"at":"2026-03-01T11:30:00Z","items":[`+record+`]}`)
		if err != nil || snap.Invalid.Len() != 1 || snap.UnreadBlocks != want {
			t.Errorf("%s: %d of %d invalid records may be blocks, want %d of 1 (%v)", record, snap.UnreadBlocks, snap.Invalid.Len(), want, err)
		}
	}
}
