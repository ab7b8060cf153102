package test

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"feeder/internal/fault"
	"feeder/internal/featureapi"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/receipt"
)

func TestMovieLensComesBackAsTheFileHasIt(t *testing.T) {
	path := filepath.Join(stacktest.Shared(t, "movielens"), "movies.csv")
	p := newProject(t, "source: {file: '"+path+"'}\nkey: movieId")
	equal(t, "counts", p.do(0, "run").Counts, receipt.Counts{Read: 9742, Written: 9742})

	text, err := os.ReadFile(path)
	must(t, err)
	films, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	must(t, err)
	films, args := films[1:], []string{"get", "users"}
	for _, film := range films {
		args = append(args, film[0])
	}
	got := report[entity](p, args...)
	equal(t, "films", len(got), 9742)
	for i, film := range films {
		var value map[string]string
		must(t, json.Unmarshal(got[i].Value, &value))
		equal(t, "key", got[i].Key, film[0])
		equal(t, "film "+film[0], value, map[string]string{"title": film[1], "genres": film[2]})
	}
}

func TestIDsAndValuesStayExactInEveryFormat(t *testing.T) {
	type row struct {
		ID    string  `parquet:"id"`
		Big   int64   `parquet:"big"`
		Score *int64  `parquet:"score,optional"`
		Seen  []int64 `parquet:"seen,list"`
	}
	var table bytes.Buffer
	must(t, parquet.Write(&table, []row{
		{"007", 1, new(int64(0)), []int64{}},
		{"7", 2, nil, []int64{1}},
		{"9007199254740992", 9007199254740992, nil, []int64{2}},
		{"9007199254740993", 9007199254740993, nil, []int64{9007199254740993}},
	}))
	files := map[string]string{
		"users.parquet": table.String(),
		"users.csv":     "id,big,score,seen\n007,1,0,[]\n7,2,,[1]\n9007199254740992,9007199254740992,,[2]\n9007199254740993,9007199254740993,,[9007199254740993]\n",
		"users.jsonl": `{"id":"007","big":1,"score":0,"seen":[]}
{"id":7,"big":2,"seen":[1]}
{"id":9007199254740992,"big":9007199254740992,"score":null,"seen":[2]}
{"id":9007199254740993,"big":9007199254740993,"seen":[9007199254740993]}
`,
	}
	want := map[featureapi.Key]string{
		"007":              `{"big":1,"score":0,"seen":[]}`,
		"7":                `{"big":2,"score":null,"seen":[1]}`,
		"9007199254740992": `{"big":9007199254740992,"score":null,"seen":[2]}`,
		"9007199254740993": `{"big":9007199254740993,"score":null,"seen":[9007199254740993]}`,
	}
	for name, content := range files {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, "source: {file: "+name+"}\nkey: id\ncolumns: {seen: list<int64>}")
			p.write(name, content)
			equal(t, "counts", p.do(0, "run").Counts, receipt.Counts{Read: 4, Written: 4})
			url := p.serve()
			for key, value := range want {
				equal(t, "get "+string(key), string(p.get(string(key)).Value), value)
				response, err := featureapi.Ask(t.Context(), url, featureapi.Request{Keys: []featureapi.Key{key}})
				must(t, err)
				equal(t, "served "+string(key), string(response.Results[0].Value), value)
			}
		})
	}
}

func TestCompositeKeysDoNotCollide(t *testing.T) {
	p := newProject(t, "source: {file: users.csv}\nkey: [a, b]")
	equal(t, "written", p.publish("a,b,n\nx:y,z,1\nx,y:z,2\nx,y,3\n").Counts.Written, 3)
	for key, value := range map[string]string{`x\:y:z`: `{"n":1}`, `x:y\:z`: `{"n":2}`, "x:y": `{"n":3}`} {
		equal(t, key, string(p.get(key).Value), value)
	}
}

func TestOnlyAReadyPartitionIsTaken(t *testing.T) {
	p := newProject(t, fromLake)
	p.write("lake/dt=2026-03-01/part-0.csv", users(20, "first"))
	r := p.do(1, "run")
	equal(t, "kind", r.ErrorKind, fault.NotReady)
	contains(t, r.Error, "_SUCCESS")

	p.write("lake/dt=2026-03-01/_SUCCESS", "")
	p.write("lake/dt=2026-03-01/.part-0.csv.crc", "\x00crc")
	p.write("lake/dt=2026-03-01/_temporary/0/part-1.csv", users(99, "stray"))
	p.write("lake/dt=2026-03-02/part-0.csv", users(20, "second"))
	first := p.do(0, "run")
	equal(t, "rows", first.Counts.Written, 20)
	equal(t, "covers", first.Covers, time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC))
	p.serves(first.Version, "first")

	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := w.Write([]byte(users(5000, "second")))
	must(t, err)
	must(t, w.Close())
	p.write("lake/dt=2026-03-02/part-1.csv.gz", zipped.String()[:zipped.Len()/2])
	p.write("lake/dt=2026-03-02/_SUCCESS", "")
	r = p.do(1, "run")
	equal(t, "kind", r.ErrorKind, fault.BadInput)
	contains(t, r.Error, "lake/dt=2026-03-02/part-1.csv.gz")
	p.serves(first.Version, "first")
	equal(t, "alerts", p.alerts(), "failed")

	must(t, os.Remove(filepath.Join(p.dir, "lake/dt=2026-03-02/part-1.csv.gz")))
	p.serves(p.do(0, "run").Version, "second")
	equal(t, "alerts", p.alerts(), "")
}

func TestFileThatChangesDuringTheLoadFailsTheRun(t *testing.T) {
	p := newProject(t, fromFile)
	x := p.throughProxy()
	first := p.publish(users(100, "old"))
	p.write("users.csv", users(100, "new"))
	d := p.damAfter(x, 0)
	run := p.begin("run")
	testwait.Until(t, "the load writes", d.reached.Load)
	p.write("users.csv", users(100, "alt"))
	d.open()

	r := run.receipt(1)
	equal(t, "kind", r.ErrorKind, fault.BadInput)
	contains(t, r.Error, "users.csv", "changed")
	p.serves(first.Version, "old")
	equal(t, "keys of the failed version", p.keys(r.Version), []string{})
}

func TestMissingSourceIsNotAnEmptyOne(t *testing.T) {
	p := newProject(t, fromFile+"validate: {row_count: {min: 0, max_drop: 100%}}")
	first := p.publish(users(5, "a"))
	must(t, os.Remove(filepath.Join(p.dir, "users.csv")))
	contains(t, p.do(1, "run").Error, "users.csv")
	p.serves(first.Version, "a")
}

func TestManifestStatesCoverageAndRows(t *testing.T) {
	p := newProject(t, fromLake+"freshness: 30h")
	p.land("2026-03-01", users(20, "a"))
	p.write("lake/dt=2026-03-01/_MANIFEST.json", `{"covers_until":"2026-03-01T18:00:00Z","rows":21}`)
	equal(t, "failed", p.do(3, "run").Findings.Failed().String(), "manifest: expected 21 rows, found 20 rows")

	p.write("lake/dt=2026-03-01/_MANIFEST.json", `{"covers_until":"2026-03-01T18:00:00Z","rows":20}`)
	covers := time.Date(2026, 3, 1, 18, 0, 0, 0, time.UTC)
	equal(t, "covers", p.do(0, "run").Covers, covers)
	response, err := featureapi.Ask(t.Context(), p.serve(), featureapi.Request{Keys: []featureapi.Key{"1"}})
	must(t, err)
	equal(t, "served coverage", response.CoversUntil, &covers)
	equal(t, "alerts of a green run on old data", p.alerts(), "stale")
}

func TestCoverageFromAColumnIgnoresTheFuture(t *testing.T) {
	p := newProject(t, fromFile+"covers: {column: at}")
	r := p.publish("id,at\n1,2026-03-02T10:00:00Z\n2,2099-01-01T00:00:00Z\n")
	equal(t, "covers", r.Covers, time.Date(2026, 3, 2, 10, 0, 0, 0, time.UTC))

	p.write("users.csv", "id,at\n1,2026-03-01T10:00:00Z\n2,2026-03-01T09:00:00Z\n")
	contains(t, p.do(1, "run").Error, "older than the live version")
	equal(t, "states", p.states(), "live")
	p.publish("id,at\n1,2026-03-03T10:00:00Z\n2,2026-03-03T09:00:00Z\n")
}

func TestUnchangedInputIsNothingToDo(t *testing.T) {
	p := newProject(t, fromFile)
	x := p.throughProxy()
	first := p.publish(users(50, "a"))
	times := first.Times
	for _, pair := range [][2]time.Time{{times.UpstreamReady, times.Start}, {times.Start, times.Written}, {times.Written, times.Loaded}, {times.Loaded, times.Confirmed}} {
		if pair[0].IsZero() || pair[1].Before(pair[0]) {
			t.Fatalf("the receipt's times are out of order: %+v", times)
		}
	}

	written := x.rows.Load()
	for range 2 {
		again := p.do(0, "run")
		equal(t, "outcome", again.Outcome, receipt.Unchanged)
		equal(t, "version", again.Version, first.Version)
		p.write("users.csv", users(50, "a"))
	}
	equal(t, "rows written", x.rows.Load(), written)

	p.configure(fromFile + "select: [age, edition]\ncolumns: {age: float}")
	equal(t, "outcome with another config", p.do(0, "run").Outcome, receipt.Published)
}

func TestChangeThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	p := newProject(t, fromFile)
	p.publish(users(5, "a"))
	path := filepath.Join(p.dir, "users.csv")
	before, err := os.Stat(path)
	must(t, err)
	p.write("users.csv", users(5, "b"))
	must(t, os.Chtimes(path, before.ModTime(), before.ModTime()))
	p.serves(p.do(0, "run").Version, "b")
}

func TestDamagedTargetIsNoticedAndLoadedAgain(t *testing.T) {
	p := newProject(t, fromFile)
	first := p.publish(users(100, "a"))
	must(t, p.redis().Del(t.Context(), p.keys("features:users:{"+first.Version)...).Err())
	contains(t, p.feeder(1, "get", "users", "1"), "no longer in the store")
	equal(t, "alerts", p.alerts(), "damaged")

	second := p.do(0, "run")
	equal(t, "outcome", second.Outcome, receipt.Published)
	p.serves(second.Version, "a")
	equal(t, "states", p.states(), "live")

	must(t, p.redis().Del(t.Context(), p.keys("")...).Err())
	p.serves(p.do(0, "run").Version, "a")
}

func TestInputDatedInTheFutureIsRefused(t *testing.T) {
	p := newProject(t, fromLake)
	p.land("2026-03-01", users(5, "a"))
	p.write("lake/dt=2026-03-01/_MANIFEST.json", `{"covers_until":"2099-01-01T00:00:00Z"}`)
	contains(t, p.do(1, "run").Error, "2099-01-01T00:00:00Z, is in the future")
	p.land("2099-01-01", users(5, "b"))
	contains(t, p.do(1, "run").Error, "lake/dt=2099-01-01 is dated in the future")
	equal(t, "states", p.states(), "")
}
