package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"feeder/internal/localstack/stacktest"
	"feeder/internal/run/receipt"
)

// withS3 adds the connection.
func (p *project) withS3(objects *stacktest.Objects) {
	p.t.Helper()
	config, err := os.ReadFile(filepath.Join(p.dir, "feeder.yaml"))
	must(p.t, err)
	connection := fmt.Sprintf("connections:\n  s3: {endpoint: 'http://%s', access_key: %s, secret_key: %s}\n", objects.Address, stacktest.S3AccessKey, stacktest.S3SecretKey)
	p.write("feeder.yaml", strings.Replace(string(config), "connections:\n", connection, 1))
}

func TestAShapedPartitionIsPublishedFromS3(t *testing.T) {
	objects := stacktest.NewObjects(t)
	p := newProject(t, "source: {file: '"+objects.URL+`/dt=*'}
key: id
rename: {Kunde: id, Umsatz: spend}
split: {likes: /}
default: {spend: 0}
where: {country: {not_in: XX}}`)
	p.withS3(objects)
	objects.Put("dt=2026-03-01/country=DE/0.csv", "Bericht\r\n\r\nKunde;Umsatz;likes\r\n1;1.234,5;a/b\r\n2;;\r\n")
	objects.Put("dt=2026-03-01/country=XX/0.csv", "KUNDE;UMSATZ;LIKES\r\n1;9;test\r\n")
	contains(t, p.do(1, "run").Error, objects.URL+"/dt=2026-03-01", "_SUCCESS")
	objects.Put("dt=2026-03-01/_SUCCESS", "")

	contains(t, p.feeder(0, "check", "--connect"), "has 3 rows", "1234.5", "list<string>", "where left out 1 row")
	r := p.do(0, "run")
	equal(t, "counts", r.Counts, receipt.Counts{Read: 3, Written: 2, Filtered: 1})
	equal(t, "the row", string(p.get("1").Value), `{"spend":1234.5,"likes":["a","b"],"country":"DE"}`)
	equal(t, "the row with nulls", string(p.get("2").Value), `{"spend":0,"likes":null,"country":"DE"}`)
	equal(t, "the history has the secret", strings.Contains(p.history(r.Workflow, r.Run), stacktest.S3SecretKey), false)
	equal(t, "the next run", p.do(0, "run").Outcome, receipt.Unchanged)
	equal(t, "reconciling", p.do(0, "reconcile").Outcome, receipt.Matches)

	p.configure(strings.Replace(p.pipeline, "spend: 0", "spend: 1", 1))
	p.withS3(objects)
	equal(t, "a run with another shape", p.do(0, "run").Outcome, receipt.Published)
}

func TestInitReadsS3WithTheUsualVariables(t *testing.T) {
	objects := stacktest.NewObjects(t)
	p := newProject(t, fromFile)
	p.dir = filepath.Join(p.dir, p.site)
	p.write("empty", "")
	objects.Put("shops.csv", "id;name\n1;\xcc\xe8\xf0\n")
	env := []string{"AWS_ENDPOINT_URL_S3=http://" + objects.Address, "AWS_ACCESS_KEY_ID=" + stacktest.S3AccessKey, "AWS_SECRET_ACCESS_KEY=" + stacktest.S3SecretKey}
	contains(t, p.launch("feeder", env, "init", objects.URL+"/shops.csv").wait(1).stderr.String(), "`encoding:`", "--set")
	p.launch("feeder", env, "init", objects.URL+"/shops.csv", "--set", "encoding=windows-1251").wait(0)
	p.launch("feeder", env, "run", "shops").wait(0)
	contains(t, p.alone("get", "shops", "1"), "Мир")
}

func TestChangeFoldersInS3DeleteWhatLeavesTheFilter(t *testing.T) {
	objects := stacktest.NewObjects(t)
	p := newTagsProject(t, "source: {file: '"+objects.URL+"/dt=*', mode: incremental}\nkey: id\ntags: genres\nrename: {kinds: genres}\nwhere: {state: live}")
	p.withS3(objects)
	land := func(day, rows string) {
		objects.Put("dt="+day+"/0.csv", "id,kinds,state\n"+rows)
		objects.Put("dt="+day+"/_SUCCESS", "")
		p.do(0, "run")
	}
	land("2026-03-01", "1,a|b,live\n2,c,live\n3,d,draft\n")
	p.shows(genresByID{"1": "a|b", "2": "c"})
	land("2026-03-02", "2,c,draft\n3,d,live\n")
	p.shows(genresByID{"1": "a|b", "3": "d"})
}

func TestAFilteredRowHidesNoOtherAndLeavesByReconciling(t *testing.T) {
	rows := append(films(1, 3, "drama", 1), film(1, "hidden", 1))
	p := newTagsProject(t, tagsFromFile+"where: {genres: {not_in: hidden}}")
	p.write("movies.jsonl", jsonLines(rows...))
	equal(t, "filtered", p.syncs(3).Counts.Filtered, 1)
	rows[1] = film(2, "hidden", 2)
	p.write("movies.jsonl", jsonLines(rows...))
	p.do(0, "reconcile", "--repair")
	p.shows(genresByID{"1": "drama", "3": "drama"})
}

func TestAnAPIIsShapedToo(t *testing.T) {
	api := newMovieAPI(t, 2, film(1, "a-b", 1), film(2, "c", 2), film(3, "d", 3))
	p := newProject(t, "source: {http: '"+api.url+"', items: data, paging: {token: next, param: after}}\nkey: movie\nselect: tags\n"+
		"rename: {id: movie, genres: tags}\nsplit: {tags: '-'}\nwhere: {at: {lt: '"+hour(3)+"'}}")
	equal(t, "counts", p.do(0, "run").Counts, receipt.Counts{Read: 3, Written: 2, Filtered: 1})
	equal(t, "the row", string(p.get("1").Value), `{"tags":["a","b"]}`)
}

func TestTheHostsZoneAndAConfigFromWindowsChangeNothing(t *testing.T) {
	p := newProject(t, "<<: *chicago\nkey: id")
	config, err := os.ReadFile(filepath.Join(p.dir, "feeder.yaml"))
	must(t, err)
	text := "x-shared: &chicago\n  source: {file: users.csv, zone: America/Chicago}\n" + string(config)
	saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(text, "\n", "\r\n"))
	must(t, err)
	p.write("feeder.yaml", saved)
	// Clocks in Chicago showed the first twice, and skipped the second.
	p.write("users.csv", "id,twice,never\n1,2025-11-02 01:30,2025-03-09 02:30\n")
	for _, env := range [][]string{{"TZ=UTC"}, {"TZ=Asia/Shanghai", "LC_ALL=de_DE.UTF-8"}} {
		p.launch("feeder", env, "run", "users", "--worker", "--republish").wait(0)
		equal(t, "the row under "+env[0], string(p.get("1").Value), `{"twice":"2025-11-02T06:30:00Z","never":"2025-03-09T08:30:00Z"}`)
	}
}

func TestCheckNamesKeysThatARunWouldSetAside(t *testing.T) {
	p := newProject(t, fromFile)
	p.write("users.csv", "id,age\n,1\n"+strings.Repeat("k", 1100)+",2\n")
	contains(t, p.feeder(0, "check", "--connect"), "line 2: the key is empty", "line 3: the key has 1100 bytes")
}
