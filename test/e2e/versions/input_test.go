package versions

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
	"feeder/test/e2e"
)

func TestMovieLensComesBackAsTheFileHasIt(t *testing.T) {
	path := filepath.Join(stacktest.Shared(t, "movielens"), "movies.csv")
	p := e2e.NewProject(t, "source: {file: '"+path+"'}\nkey: movieId")
	e2e.Equal(t, "counts", p.Do(0, "run").Counts, receipt.Counts{Read: 9742, Written: 9742})

	text, err := os.ReadFile(path)
	e2e.Must(t, err)
	films, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	e2e.Must(t, err)
	films, args := films[1:], []string{"get", "users"}
	for _, film := range films {
		args = append(args, film[0])
	}
	got := e2e.Report[e2e.Entity](p, args...)
	e2e.Equal(t, "films", len(got), 9742)
	for i, film := range films {
		var value map[string]string
		e2e.Must(t, json.Unmarshal(got[i].Value, &value))
		e2e.Equal(t, "key", got[i].Key, film[0])
		e2e.Equal(t, "film "+film[0], value, map[string]string{"title": film[1], "genres": film[2]})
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
	e2e.Must(t, parquet.Write(&table, []row{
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
			p := e2e.NewProject(t, "source: {file: "+name+"}\nkey: id\ncolumns: {seen: list<int64>}")
			p.Write(name, content)
			e2e.Equal(t, "counts", p.Do(0, "run").Counts, receipt.Counts{Read: 4, Written: 4})
			url := p.Serve()
			for key, value := range want {
				e2e.Equal(t, "get "+string(key), string(p.Get(string(key)).Value), value)
				response, err := featureapi.Ask(t.Context(), url, featureapi.Request{Keys: []featureapi.Key{key}})
				e2e.Must(t, err)
				e2e.Equal(t, "served "+string(key), string(response.Results[0].Value), value)
			}
		})
	}
}

func TestCompositeKeysDoNotCollide(t *testing.T) {
	p := e2e.NewProject(t, "source: {file: users.csv}\nkey: [a, b]")
	e2e.Equal(t, "written", p.Publish("a,b,n\nx:y,z,1\nx,y:z,2\nx,y,3\n").Counts.Written, 3)
	for key, value := range map[string]string{`x\:y:z`: `{"n":1}`, `x:y\:z`: `{"n":2}`, "x:y": `{"n":3}`} {
		e2e.Equal(t, key, string(p.Get(key).Value), value)
	}
}

func TestOnlyAReadyPartitionIsTaken(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromLake)
	p.Write("lake/dt=2026-03-01/part-0.csv", e2e.Users(20, "first"))
	r := p.Do(1, "run")
	e2e.Equal(t, "kind", r.ErrorKind, fault.NotReady)
	e2e.Contains(t, r.Error, "_SUCCESS")

	p.Write("lake/dt=2026-03-01/_SUCCESS", "")
	p.Write("lake/dt=2026-03-01/.part-0.csv.crc", "\x00crc")
	p.Write("lake/dt=2026-03-01/_temporary/0/part-1.csv", e2e.Users(99, "stray"))
	p.Write("lake/dt=2026-03-02/part-0.csv", e2e.Users(20, "second"))
	first := p.Do(0, "run")
	e2e.Equal(t, "rows", first.Counts.Written, 20)
	e2e.Equal(t, "covers", first.Covers, time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC))
	p.Serves(first.Version, "first")

	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := w.Write([]byte(e2e.Users(5000, "second")))
	e2e.Must(t, err)
	e2e.Must(t, w.Close())
	p.Write("lake/dt=2026-03-02/part-1.csv.gz", zipped.String()[:zipped.Len()/2])
	p.Write("lake/dt=2026-03-02/_SUCCESS", "")
	r = p.Do(1, "run")
	e2e.Equal(t, "kind", r.ErrorKind, fault.BadInput)
	e2e.Contains(t, r.Error, "lake/dt=2026-03-02/part-1.csv.gz")
	p.Serves(first.Version, "first")
	e2e.Equal(t, "alerts", p.Alerts(), "failed")

	e2e.Must(t, os.Remove(filepath.Join(p.Dir, "lake/dt=2026-03-02/part-1.csv.gz")))
	p.Serves(p.Do(0, "run").Version, "second")
	e2e.Equal(t, "alerts", p.Alerts(), "")
}

func TestFileThatChangesDuringTheLoadFailsTheRun(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	x := p.ThroughProxy()
	first := p.Publish(e2e.Users(100, "old"))
	p.Write("users.csv", e2e.Users(100, "new"))
	d := p.DamAfter(x, 0)
	run := p.Begin("run")
	testwait.Until(t, "the load writes", d.Reached.Load)
	p.Write("users.csv", e2e.Users(100, "alt"))
	d.Open()

	r := run.Receipt(1)
	e2e.Equal(t, "kind", r.ErrorKind, fault.BadInput)
	e2e.Contains(t, r.Error, "users.csv", "changed")
	p.Serves(first.Version, "old")
	e2e.Equal(t, "keys of the failed version", p.Keys(r.Version), []string{})
}

func TestMissingSourceIsNotAnEmptyOne(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile+"validate: {row_count: {min: 0, max_drop: 100%}}")
	first := p.Publish(e2e.Users(5, "a"))
	e2e.Must(t, os.Remove(filepath.Join(p.Dir, "users.csv")))
	e2e.Contains(t, p.Do(1, "run").Error, "users.csv")
	p.Serves(first.Version, "a")
}

func TestManifestStatesCoverageAndRows(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromLake+"freshness: 30h")
	p.Land("2026-03-01", e2e.Users(20, "a"))
	p.Write("lake/dt=2026-03-01/_MANIFEST.json", `{"covers_until":"2026-03-01T18:00:00Z","rows":21}`)
	e2e.Equal(t, "failed", p.Do(3, "run").Findings.Failed().String(), "manifest: expected 21 rows, found 20 rows")

	p.Write("lake/dt=2026-03-01/_MANIFEST.json", `{"covers_until":"2026-03-01T18:00:00Z","rows":20}`)
	covers := time.Date(2026, 3, 1, 18, 0, 0, 0, time.UTC)
	e2e.Equal(t, "covers", p.Do(0, "run").Covers, covers)
	response, err := featureapi.Ask(t.Context(), p.Serve(), featureapi.Request{Keys: []featureapi.Key{"1"}})
	e2e.Must(t, err)
	e2e.Equal(t, "served coverage", response.CoversUntil, &covers)
	e2e.Equal(t, "alerts of a green run on old data", p.Alerts(), "stale")
}

func TestCoverageFromAColumnIgnoresTheFuture(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile+"covers: {column: at}")
	r := p.Publish("id,at\n1,2026-03-02T10:00:00Z\n2,2099-01-01T00:00:00Z\n")
	e2e.Equal(t, "covers", r.Covers, time.Date(2026, 3, 2, 10, 0, 0, 0, time.UTC))

	p.Write("users.csv", "id,at\n1,2026-03-01T10:00:00Z\n2,2026-03-01T09:00:00Z\n")
	e2e.Contains(t, p.Do(1, "run").Error, "older than the live version")
	e2e.Equal(t, "states", p.States(), "live")
	p.Publish("id,at\n1,2026-03-03T10:00:00Z\n2,2026-03-03T09:00:00Z\n")
}

func TestUnchangedInputIsNothingToDo(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	x := p.ThroughProxy()
	first := p.Publish(e2e.Users(50, "a"))
	times := first.Times
	for _, pair := range [][2]time.Time{{times.UpstreamReady, times.Start}, {times.Start, times.Written}, {times.Written, times.Loaded}, {times.Loaded, times.Confirmed}} {
		if pair[0].IsZero() || pair[1].Before(pair[0]) {
			t.Fatalf("the receipt's times are out of order: %+v", times)
		}
	}

	written := x.Rows.Load()
	for range 2 {
		again := p.Do(0, "run")
		e2e.Equal(t, "outcome", again.Outcome, receipt.Unchanged)
		e2e.Equal(t, "version", again.Version, first.Version)
		p.Write("users.csv", e2e.Users(50, "a"))
	}
	e2e.Equal(t, "rows written", x.Rows.Load(), written)

	p.Configure(e2e.FromFile + "select: [age, edition]\ncolumns: {age: float}")
	e2e.Equal(t, "outcome with another config", p.Do(0, "run").Outcome, receipt.Published)
}

func TestChangeThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	p.Publish(e2e.Users(5, "a"))
	path := filepath.Join(p.Dir, "users.csv")
	before, err := os.Stat(path)
	e2e.Must(t, err)
	p.Write("users.csv", e2e.Users(5, "b"))
	e2e.Must(t, os.Chtimes(path, before.ModTime(), before.ModTime()))
	p.Serves(p.Do(0, "run").Version, "b")
}

func TestDamagedTargetIsNoticedAndLoadedAgain(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	first := p.Publish(e2e.Users(100, "a"))
	e2e.Must(t, p.Redis().Del(t.Context(), p.Keys("features:users:{"+first.Version)...).Err())
	e2e.Contains(t, p.Feeder(1, "get", "users", "1"), "no longer in the store")
	e2e.Equal(t, "alerts", p.Alerts(), "damaged")

	second := p.Do(0, "run")
	e2e.Equal(t, "outcome", second.Outcome, receipt.Published)
	p.Serves(second.Version, "a")
	e2e.Equal(t, "states", p.States(), "live")

	e2e.Must(t, p.Redis().Del(t.Context(), p.Keys("")...).Err())
	p.Serves(p.Do(0, "run").Version, "a")
}

func TestInputDatedInTheFutureIsRefused(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromLake)
	p.Land("2026-03-01", e2e.Users(5, "a"))
	p.Write("lake/dt=2026-03-01/_MANIFEST.json", `{"covers_until":"2099-01-01T00:00:00Z"}`)
	e2e.Contains(t, p.Do(1, "run").Error, "2099-01-01T00:00:00Z, is in the future")
	p.Land("2099-01-01", e2e.Users(5, "b"))
	e2e.Contains(t, p.Do(1, "run").Error, "lake/dt=2099-01-01 is dated in the future")
	e2e.Equal(t, "states", p.States(), "")
}
