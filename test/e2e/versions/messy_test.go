package versions

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"feeder/internal/localstack/stacktest"
	"feeder/internal/run/receipt"
	"feeder/test/e2e"
)

// withS3 adds the connection.
func withS3(p *e2e.Project, objects *stacktest.Objects) {
	p.T.Helper()
	config, err := os.ReadFile(filepath.Join(p.Dir, "feeder.yaml"))
	e2e.Must(p.T, err)
	connection := fmt.Sprintf("connections:\n  s3: {endpoint: 'http://%s', access_key: %s, secret_key: %s}\n", objects.Address, stacktest.S3AccessKey, stacktest.S3SecretKey)
	p.Write("feeder.yaml", strings.Replace(string(config), "connections:\n", connection, 1))
}

func TestAShapedPartitionIsPublishedFromS3(t *testing.T) {
	objects := stacktest.NewObjects(t)
	p := e2e.NewProject(t, "source: {file: '"+objects.URL+`/dt=*'}
key: id
rename: {Kunde: id, Umsatz: spend}
split: {likes: /}
default: {spend: 0}
where: {country: {not_in: XX}}`)
	withS3(p, objects)
	objects.Put("dt=2026-03-01/country=DE/0.csv", "Bericht\r\n\r\nKunde;Umsatz;likes\r\n1;1.234,5;a/b\r\n2;;\r\n")
	objects.Put("dt=2026-03-01/country=XX/0.csv", "KUNDE;UMSATZ;LIKES\r\n1;9;test\r\n")
	e2e.Contains(t, p.Do(1, "run").Error, objects.URL+"/dt=2026-03-01", "_SUCCESS")
	objects.Put("dt=2026-03-01/_SUCCESS", "")

	e2e.Contains(t, p.Feeder(0, "check", "--connect"), "has 3 rows", "1234.5", "list<string>", "where left out 1 row")
	r := p.Do(0, "run")
	e2e.Equal(t, "counts", r.Counts, receipt.Counts{Read: 3, Written: 2, Filtered: 1})
	e2e.Equal(t, "the row", string(p.Get("1").Value), `{"spend":1234.5,"likes":["a","b"],"country":"DE"}`)
	e2e.Equal(t, "the row with nulls", string(p.Get("2").Value), `{"spend":0,"likes":null,"country":"DE"}`)
	e2e.Equal(t, "the history has the secret", strings.Contains(p.History(r.Workflow, r.Run), stacktest.S3SecretKey), false)
	e2e.Equal(t, "the next run", p.Do(0, "run").Outcome, receipt.Unchanged)
	e2e.Equal(t, "reconciling", p.Do(0, "reconcile").Outcome, receipt.Matches)

	p.Configure(strings.Replace(p.Pipeline, "spend: 0", "spend: 1", 1))
	withS3(p, objects)
	e2e.Equal(t, "a run with another shape", p.Do(0, "run").Outcome, receipt.Published)
}

func TestInitReadsS3WithTheUsualVariables(t *testing.T) {
	objects := stacktest.NewObjects(t)
	p := e2e.NewProject(t, e2e.FromFile)
	p.Dir = filepath.Join(p.Dir, p.Site)
	p.Write("empty", "")
	objects.Put("shops.csv", "id;name\n1;\xcc\xe8\xf0\n")
	env := []string{"AWS_ENDPOINT_URL_S3=http://" + objects.Address, "AWS_ACCESS_KEY_ID=" + stacktest.S3AccessKey, "AWS_SECRET_ACCESS_KEY=" + stacktest.S3SecretKey}
	e2e.Contains(t, p.Launch("feeder", env, "init", objects.URL+"/shops.csv").Wait(1).Stderr.String(), "`encoding:`", "--set")
	p.Launch("feeder", env, "init", objects.URL+"/shops.csv", "--set", "encoding=windows-1251").Wait(0)
	p.Launch("feeder", env, "run", "shops").Wait(0)
	e2e.Contains(t, p.Alone("get", "shops", "1"), "Мир")
}

func TestChangeFoldersInS3DeleteWhatLeavesTheFilter(t *testing.T) {
	objects := stacktest.NewObjects(t)
	p := e2e.NewTagsProject(t, "source: {file: '"+objects.URL+"/dt=*', mode: incremental}\nkey: id\ntags: genres\nrename: {kinds: genres}\nwhere: {state: live}")
	withS3(p, objects)
	land := func(day, rows string) {
		objects.Put("dt="+day+"/0.csv", "id,kinds,state\n"+rows)
		objects.Put("dt="+day+"/_SUCCESS", "")
		p.Do(0, "run")
	}
	land("2026-03-01", "1,a|b,live\n2,c,live\n3,d,draft\n")
	p.Shows(e2e.GenresByID{"1": "a|b", "2": "c"})
	land("2026-03-02", "2,c,draft\n3,d,live\n")
	p.Shows(e2e.GenresByID{"1": "a|b", "3": "d"})
}

func TestAFilteredRowHidesNoOtherAndLeavesByReconciling(t *testing.T) {
	rows := append(e2e.Films(1, 3, "drama", 1), e2e.Film(1, "hidden", 1))
	p := e2e.NewTagsProject(t, e2e.TagsFromFile+"where: {genres: {not_in: hidden}}")
	p.Write("movies.jsonl", e2e.JSONLines(rows...))
	e2e.Equal(t, "filtered", p.Syncs(3).Counts.Filtered, 1)
	rows[1] = e2e.Film(2, "hidden", 2)
	p.Write("movies.jsonl", e2e.JSONLines(rows...))
	p.Do(0, "reconcile", "--repair")
	p.Shows(e2e.GenresByID{"1": "drama", "3": "drama"})
}

func TestAnAPIIsShapedToo(t *testing.T) {
	api := e2e.NewMovieAPI(t, 2, e2e.Film(1, "a-b", 1), e2e.Film(2, "c", 2), e2e.Film(3, "d", 3))
	p := e2e.NewProject(t, "source: {http: '"+api.URL+"', items: data, paging: {token: next, param: after}}\nkey: movie\nselect: tags\n"+
		"rename: {id: movie, genres: tags}\nsplit: {tags: '-'}\nwhere: {at: {lt: '"+e2e.Hour(3)+"'}}")
	e2e.Equal(t, "counts", p.Do(0, "run").Counts, receipt.Counts{Read: 3, Written: 2, Filtered: 1})
	e2e.Equal(t, "the row", string(p.Get("1").Value), `{"tags":["a","b"]}`)
}

func TestTheHostsZoneAndAConfigFromWindowsChangeNothing(t *testing.T) {
	p := e2e.NewProject(t, "<<: *chicago\nkey: id")
	config, err := os.ReadFile(filepath.Join(p.Dir, "feeder.yaml"))
	e2e.Must(t, err)
	text := "x-shared: &chicago\n  source: {file: users.csv, zone: America/Chicago}\n" + string(config)
	saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
	e2e.Must(t, err)
	p.Write("feeder.yaml", saved)
	// Clocks in Chicago showed the first twice, and skipped the second.
	p.Write("users.csv", "id,twice,never\n1,2025-11-02 01:30,2025-03-09 02:30\n")
	for _, env := range [][]string{{"TZ=UTC"}, {"TZ=Asia/Shanghai", "LC_ALL=de_DE.UTF-8"}} {
		p.Launch("feeder", env, "run", "users", "--worker", "--republish").Wait(0)
		e2e.Equal(t, "the row under "+env[0], string(p.Get("1").Value), `{"twice":"2025-11-02T06:30:00Z","never":"2025-03-09T08:30:00Z"}`)
	}
}

func TestCheckNamesKeysThatARunWouldSetAside(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	p.Write("users.csv", "id,age\n,1\n"+strings.Repeat("k", 1100)+",2\n")
	e2e.Contains(t, p.Feeder(0, "check", "--connect"), "line 2: the key is empty", "line 3: the key has 1100 bytes")
}
