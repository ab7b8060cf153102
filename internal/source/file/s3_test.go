package file

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"feeder/internal/blob/s3"
	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/source"
	"feeder/internal/spec"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

// A bucket is reached through a proxy that counts, and that can cut answers short.
type bucket struct {
	*stacktest.Objects
	settings        config.S3
	requests, bytes atomic.Int64
	cut             atomic.Bool
}

func newBucket(t *testing.T, files tree) *bucket {
	t.Helper()
	b := &bucket{Objects: stacktest.NewObjects(t)}
	var writers sync.WaitGroup
	slots := make(chan struct{}, 8)
	for key, content := range files {
		slots <- struct{}{}
		writers.Go(func() { b.Put(key, content); <-slots })
	}
	writers.Wait()
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: b.Address})
	proxy.ModifyResponse = func(r *http.Response) error {
		b.requests.Add(1)
		if r.StatusCode == http.StatusPartialContent {
			b.bytes.Add(r.ContentLength)
			if b.cut.Load() {
				r.Body = http.MaxBytesReader(nil, r.Body, r.ContentLength/2)
			}
		}
		return nil
	}
	proxy.FlushInterval = -1
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	b.settings = config.S3{Endpoint: server.URL, Region: "us-east-1", AccessKey: stacktest.S3AccessKey, SecretKey: config.NewSecret(stacktest.S3SecretKey)}
	return b
}

func (b *bucket) source(t *testing.T, src spec.Source) *Source {
	t.Helper()
	store, err := s3.Open(b.settings)
	must(t, err)
	src.Marker = "_SUCCESS"
	if !src.InS3() {
		src.File = b.URL + "/" + src.File
	}
	s, err := New(store, src, spec.Covers{})
	must(t, err)
	return s
}

func TestObjectsReadAsFilesDo(t *testing.T) {
	const rows = "id,a\n1,x\n2,y\n"
	b := newBucket(t, tree{
		"a b+ü/u.csv.gz": gzipped(rows), "t/dt=2026-03-02/0.csv": "id,a\n9,unready\n", "t/dt=2026-03-01_$folder$": "",
		"t/dt=2026-03-01/_SUCCESS": "", "t/dt=2026-03-01/a=x/0.csv": "id\n1\n", "t/dt=2026-03-01/a=y/0.csv": "id\n2\n",
		"t/dt=2026-03-01/_temporary/0/1.csv": "junk", "t/dt=2026-03-01/.0.csv.crc": "junk", "t/dt=2026-03-01/_MANIFEST.json": `{"rows": 2}`,
	})
	for _, path := range []string{"a b+ü/u.csv.gz", "t/dt=*", "t/dt=2026-03-01"} {
		got, err := load(t, b.source(t, spec.Source{File: path}), byID)
		if want := `id:string a:string / ["1" "x"] / ["2" "y"]`; err != nil || got.String() != want {
			t.Errorf("%s gave %v, %v", path, got, err)
		}
	}
	for path, want := range map[string]string{
		"t/dt=2026-03-02": b.URL + "/t/dt=2026-03-02 is not ready: it has no _SUCCESS", "t/dt=2026-03": "does not exist", "none/dt=*": "nothing matches " + b.URL,
	} {
		_, err := load(t, b.source(t, spec.Source{File: path}), byID)
		checkFault(t, err, fault.NotReady, want)
	}
	_, err := load(t, b.source(t, spec.Source{File: "s3://no-such-bucket/u.csv"}), byID)
	checkFault(t, err, fault.Config, `no bucket "no-such-bucket"`)
	b.settings.SecretKey = config.NewSecret("wrong")
	_, err = load(t, b.source(t, spec.Source{File: "t/dt=*"}), byID)
	checkFault(t, err, fault.Config, "access is refused")
}

func TestAListingGoesThroughAllPagesAndAsksNothingOfEachObject(t *testing.T) {
	files := tree{"d/_SUCCESS": ""}
	for i := range 1100 {
		files[fmt.Sprintf("d/part-%d.csv", i)] = ""
	}
	b := newBucket(t, files)
	in, err := b.source(t, spec.Source{File: "d"}).Find(t.Context(), time.Time{})
	must(t, err)
	// Three prefixes could be a table's root, in each of the formats.
	if tableChecks := int64(3 * len(tableFormats)); len(in.Parts) != 1100 || b.requests.Load() > 20+tableChecks {
		t.Errorf("found %d parts with %d requests", len(in.Parts), b.requests.Load())
	}
}

func TestAnObjectThatIsReplacedOrCutOffFailsTheRead(t *testing.T) {
	rows := "id,a\n" + strings.Repeat("1,xxxxxxxxxxxxxxxxxxxxxxx\n", 20_000)
	b := newBucket(t, tree{"u.csv": rows})
	s := b.source(t, spec.Source{File: "u.csv"})
	plan, err := planOf(t, s, byID)
	must(t, err)

	b.cut.Store(true)
	checkFault(t, eachBatch(t, s, plan, 0, func(*source.Batch) {}), "", "read "+b.URL+"/u.csv")
	b.cut.Store(false)

	replace := sync.OnceFunc(func() { b.Put("u.csv", strings.ReplaceAll(rows, "x", "y")) })
	err = eachBatch(t, s, plan, 0, func(batch *source.Batch) {
		replace()
		if strings.Contains(batch.Rows[len(batch.Rows)-1].Values[1].Text(), "y") {
			t.Error("a row came from the new object")
		}
	})
	checkFault(t, err, fault.BadInput, b.URL+"/u.csv changed during the run")
	checkFault(t, s.Verify(t.Context(), plan.Input), fault.BadInput, "changed during the run")
}

func TestUnusedParquetColumnsAreNotFetched(t *testing.T) {
	type row struct {
		ID   int64             `parquet:"id"`
		Bulk []byte            `parquet:"bulk"`
		Map  map[string]string `parquet:"map"`
		N    int64             `parquet:"n"`
	}
	rows, random := make([]row, 50_000), rand.NewChaCha8([32]byte{})
	for i := range rows {
		rows[i] = row{ID: int64(i), Bulk: make([]byte, 200), N: int64(i)}
		_, _ = random.Read(rows[i].Bulk)
	}
	file := parquetOf(t, rows)
	b := newBucket(t, tree{"u.parquet": file})
	got, err := load(t, b.source(t, spec.Source{File: "u.parquet"}), selecting("n"))
	must(t, err)
	if last := fmt.Sprint(got.rows[len(got.rows)-1].Values); len(got.rows) != len(rows) || last != `["49999" 49999]` {
		t.Errorf("got %d rows, the last %s", len(got.rows), last)
	}
	if fetched := b.bytes.Load(); fetched == 0 || fetched > int64(len(file))/5 || b.requests.Load() > 40 {
		t.Errorf("fetched %d of %d bytes in %d requests", fetched, len(file), b.requests.Load())
	}
}
