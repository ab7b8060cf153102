package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"feeder/internal/fault"
	"feeder/internal/localstack"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

// forEachPartitionedKind gives each test a project that reads lake/dt=*, and its rows for an edition.
func forEachPartitionedKind(t *testing.T, test func(t *testing.T, p *project, rows func(edition int) string)) {
	t.Helper()
	t.Parallel()
	const lake = "source: {file: lake/dt=*}\n"
	rows := func(edition int) string {
		return fmt.Sprintf("id,score,action,item,updated_at\n1,%d,block,%[1]d,%s\n", edition, hour(edition))
	}
	for kind, settings := range map[spec.Kind]string{
		spec.Features: "key: id", spec.Lists: "item: id\nscore: score", spec.Tags: "key: id\ntags: score", spec.Rules: "",
	} {
		t.Run(string(kind), func(t *testing.T) {
			if kind == spec.Tags {
				test(t, newTagsProject(t, lake+settings), rows)
			} else {
				test(t, newProjectOf(t, kind, localstack.Redis, lake+settings), rows)
			}
		})
	}
}

func TestRunTakesTheNamedPartitionOrFails(t *testing.T) {
	forEachPartitionedKind(t, func(t *testing.T, p *project, rows func(int) string) {
		t.Helper()
		p.land("2026-03-01", rows(1))
		p.land("2026-03-02", rows(2))
		p.write("lake/dt=2026-03-03/part-0.csv", rows(3))
		equal(t, "a partition without its marker", p.do(1, "run", "--partition", "2026-03-03").ErrorKind, fault.NotReady)
		equal(t, "a missing partition", p.do(1, "run", "--dry-run", "--partition", "2026-03-04").ErrorKind, fault.NotReady)
		contains(t, p.feeder(2, "run", "users", "--partition", ""), "--partition is empty")

		for _, action := range []string{"run --dry-run", "run"} {
			equal(t, action, p.do(0, action, "--partition", "2026-03-01").Input, "lake/dt=2026-03-01")
		}
		for _, action := range []string{"run --dry-run", "run"} {
			r := p.do(0, action)
			equal(t, action, r.Input, "lake/dt=2026-03-02")
			contains(t, strings.Join(r.Warnings, "\n"), "passed over", "no _SUCCESS in lake/dt=2026-03-03")
		}

		key := "1"
		if p.kind == spec.Lists {
			key = "all"
		}
		before := string(p.get(key).Value)
		contains(t, before, "2")
		r := p.do(1, "run", "--partition", "2026-03-01", "--rebuild")
		equal(t, "an older partition", r.ErrorKind, fault.Refused)
		contains(t, r.Error, "--allow-older")
		equal(t, "what is served", string(p.get(key).Value), before)
		equal(t, "going back", p.do(0, "run", "--partition", "2026-03-01", "--rebuild", "--allow-older").Input, "lake/dt=2026-03-01")
	})
}

func TestVectorsAreTakenFromTheNamedPartition(t *testing.T) {
	p := newProjectOf(t, spec.Vectors, localstack.Milvus, "source: {file: lake/dt=*}\nkey: id\nvector: {column: embedding}")
	p.land("2026-03-01", "id,embedding\n1,1|0\n2,0|1\n")
	p.land("2026-03-02", "id,embedding\n1,0|1\n2,1|0\n")
	equal(t, "input", p.do(0, "run", "--dry-run", "--partition", "2026-03-01").Input, "lake/dt=2026-03-01")
	equal(t, "a missing partition", p.do(1, "run", "--partition", "2026-03-03").ErrorKind, fault.NotReady)
}

func TestNoKindTakesInputThatIsDatedWeeksAhead(t *testing.T) {
	forEachPartitionedKind(t, func(t *testing.T, p *project, rows func(int) string) {
		t.Helper()
		ahead := time.Now().AddDate(0, 0, 14).Format(time.DateOnly)
		p.land("2026-03-01", rows(1))
		p.write("lake/dt=2026-03-01/_MANIFEST.json", `{"covers_until":"`+ahead+`"}`)
		contains(t, p.do(1, "run").Error, "covers_until", "is in the future")
		p.land(ahead, rows(2))
		contains(t, p.do(1, "run").Error, ahead+" is dated in the future")
	})
}

func TestRulesDoNotGoBackWhenTheNewestPartitionIsBeingRewritten(t *testing.T) {
	p := newProjectOf(t, spec.Rules, localstack.Redis, "source: {file: lake/dt=*}")
	p.land("2026-03-01", "id,action,item,updated_at\nr1,block,1,"+hour(1))
	p.land("2026-03-02", "id,action,item,updated_at\nr1,block,2,"+hour(2))
	p.do(0, "run")
	must(t, os.Remove(filepath.Join(p.dir, "lake/dt=2026-03-02/_SUCCESS")))
	contains(t, p.do(1, "run").Error, "lake/dt=2026-03-01 is older")
}

func TestRepeatingTheLivePartitionKeepsTheHeldOne(t *testing.T) {
	p := newProject(t, fromLake)
	p.land("2026-03-01", users(50, "a"))
	p.do(0, "run")
	p.land("2026-03-02", users(2, "b"))
	p.do(exitHeld, "run")
	equal(t, "outcome", p.do(0, "run", "--partition", "2026-03-01").Outcome, receipt.Unchanged)
	equal(t, "states", p.states(), "held live")
}

func TestChangeFoldersAreReadUpToTheNamedOne(t *testing.T) {
	p := newTagsProject(t, taggedFolders)
	for day, genre := range []string{"a", "b", "c"} {
		p.land(fmt.Sprint("2026-03-0", day+1), "id,genres\n1,"+genre+"\n")
	}
	p.do(0, "run", "--partition", "2026-03-02")
	p.shows(genresByID{"1": "b"})
	p.do(0, "run", "--partition", "2026-03-01", "--rebuild")
	p.shows(genresByID{"1": "b"})

	p.write("lake/dt=2026-03-04/part-0.csv", "id,genres\n1,d\n")
	contains(t, strings.Join(p.do(0, "run").Warnings, "\n"), "no _SUCCESS in lake/dt=2026-03-04")
	p.land("2026-03-05", "id,genres\n1,e\n")
	equal(t, "behind a folder that is not ready", p.do(1, "run", "--partition", "2026-03-05").ErrorKind, fault.NotReady)
	p.shows(genresByID{"1": "c"})
}

func TestSourceWithoutPartitionsRefusesToBeAskedForOne(t *testing.T) {
	api := newMovieAPI(t, 10, film(1, "a", 1))
	p := newTagsProject(t, api.pipeline(""))
	contains(t, p.do(2, "run", "--partition", "2026-03-01").Error, "has no partitions")
	p.configure(taggedFile)
	contains(t, p.do(2, "run", "--partition", "2026-03-01").Error, "users.csv has no partitions")
}
