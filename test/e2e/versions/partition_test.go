package versions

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
	"feeder/test/e2e"
)

// forEachPartitionedKind gives each test a project that reads lake/dt=*, and its rows for an edition.
func forEachPartitionedKind(t *testing.T, test func(t *testing.T, p *e2e.Project, rows func(edition int) string)) {
	t.Helper()
	t.Parallel()
	const lake = "source: {file: lake/dt=*}\n"
	rows := func(edition int) string {
		return fmt.Sprintf("id,score,action,item,updated_at\n1,%d,block,%[1]d,%s\n", edition, e2e.Hour(edition))
	}
	for kind, settings := range map[spec.Kind]string{
		spec.Features: "key: id", spec.Lists: "item: id\nscore: score", spec.Tags: "key: id\ntags: score", spec.Rules: "",
	} {
		t.Run(string(kind), func(t *testing.T) {
			if kind == spec.Tags {
				test(t, e2e.NewTagsProject(t, lake+settings), rows)
			} else {
				test(t, e2e.NewProjectOf(t, kind, localstack.Redis, lake+settings), rows)
			}
		})
	}
}

func TestRunTakesTheNamedPartitionOrFails(t *testing.T) {
	forEachPartitionedKind(t, func(t *testing.T, p *e2e.Project, rows func(int) string) {
		t.Helper()
		p.Land("2026-03-01", rows(1))
		p.Land("2026-03-02", rows(2))
		p.Write("lake/dt=2026-03-03/part-0.csv", rows(3))
		e2e.Equal(t, "a partition without its marker", p.Do(1, "run", "--partition", "2026-03-03").ErrorKind, fault.NotReady)
		e2e.Equal(t, "a missing partition", p.Do(1, "run", "--dry-run", "--partition", "2026-03-04").ErrorKind, fault.NotReady)
		e2e.Contains(t, p.Feeder(2, "run", "users", "--partition", ""), "--partition is empty")

		for _, action := range []string{"run --dry-run", "run"} {
			e2e.Equal(t, action, p.Do(0, action, "--partition", "2026-03-01").Input, "lake/dt=2026-03-01")
		}
		for _, action := range []string{"run --dry-run", "run"} {
			r := p.Do(0, action)
			e2e.Equal(t, action, r.Input, "lake/dt=2026-03-02")
			e2e.Contains(t, strings.Join(r.Warnings, "\n"), "passed over", "no _SUCCESS in lake/dt=2026-03-03")
		}

		key := "1"
		if p.Kind == spec.Lists {
			key = "all"
		}
		before := string(p.Get(key).Value)
		e2e.Contains(t, before, "2")
		r := p.Do(1, "run", "--partition", "2026-03-01", "--rebuild")
		e2e.Equal(t, "an older partition", r.ErrorKind, fault.Refused)
		e2e.Contains(t, r.Error, "--allow-older")
		e2e.Equal(t, "what is served", string(p.Get(key).Value), before)
		e2e.Equal(t, "going back", p.Do(0, "run", "--partition", "2026-03-01", "--rebuild", "--allow-older").Input, "lake/dt=2026-03-01")
	})
}

func TestVectorsAreTakenFromTheNamedPartition(t *testing.T) {
	p := e2e.NewProjectOf(t, spec.Vectors, localstack.Milvus, "source: {file: lake/dt=*}\nkey: id\nvector: {column: embedding}")
	p.Land("2026-03-01", "id,embedding\n1,1|0\n2,0|1\n")
	p.Land("2026-03-02", "id,embedding\n1,0|1\n2,1|0\n")
	e2e.Equal(t, "input", p.Do(0, "run", "--dry-run", "--partition", "2026-03-01").Input, "lake/dt=2026-03-01")
	e2e.Equal(t, "a missing partition", p.Do(1, "run", "--partition", "2026-03-03").ErrorKind, fault.NotReady)
}

func TestNoKindTakesInputThatIsDatedWeeksAhead(t *testing.T) {
	forEachPartitionedKind(t, func(t *testing.T, p *e2e.Project, rows func(int) string) {
		t.Helper()
		ahead := time.Now().AddDate(0, 0, 14).Format(time.DateOnly)
		p.Land("2026-03-01", rows(1))
		p.Write("lake/dt=2026-03-01/_MANIFEST.json", `{"covers_until":"`+ahead+`"}`)
		e2e.Contains(t, p.Do(1, "run").Error, "covers_until", "is in the future")
		p.Land(ahead, rows(2))
		e2e.Contains(t, p.Do(1, "run").Error, ahead+" is dated in the future")
	})
}

func TestRulesDoNotGoBackWhenTheNewestPartitionIsBeingRewritten(t *testing.T) {
	p := e2e.NewProjectOf(t, spec.Rules, localstack.Redis, "source: {file: lake/dt=*}")
	p.Land("2026-03-01", "id,action,item,updated_at\nr1,block,1,"+e2e.Hour(1))
	p.Land("2026-03-02", "id,action,item,updated_at\nr1,block,2,"+e2e.Hour(2))
	p.Do(0, "run")
	e2e.Must(t, os.Remove(filepath.Join(p.Dir, "lake/dt=2026-03-02/_SUCCESS")))
	e2e.Contains(t, p.Do(1, "run").Error, "lake/dt=2026-03-01 is older")
}

func TestRepeatingTheLivePartitionKeepsTheHeldOne(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromLake)
	p.Land("2026-03-01", e2e.Users(50, "a"))
	p.Do(0, "run")
	p.Land("2026-03-02", e2e.Users(2, "b"))
	p.Do(e2e.ExitHeld, "run")
	e2e.Equal(t, "outcome", p.Do(0, "run", "--partition", "2026-03-01").Outcome, receipt.Unchanged)
	e2e.Equal(t, "states", p.States(), "held live")
}

func TestChangeFoldersAreReadUpToTheNamedOne(t *testing.T) {
	p := e2e.NewTagsProject(t, e2e.TaggedFolders)
	for day, genre := range []string{"a", "b", "c"} {
		p.Land(fmt.Sprint("2026-03-0", day+1), "id,genres\n1,"+genre+"\n")
	}
	p.Do(0, "run", "--partition", "2026-03-02")
	p.Shows(e2e.GenresByID{"1": "b"})
	p.Do(0, "run", "--partition", "2026-03-01", "--rebuild")
	p.Shows(e2e.GenresByID{"1": "b"})

	p.Write("lake/dt=2026-03-04/part-0.csv", "id,genres\n1,d\n")
	e2e.Contains(t, strings.Join(p.Do(0, "run").Warnings, "\n"), "no _SUCCESS in lake/dt=2026-03-04")
	p.Land("2026-03-05", "id,genres\n1,e\n")
	e2e.Equal(t, "behind a folder that is not ready", p.Do(1, "run", "--partition", "2026-03-05").ErrorKind, fault.NotReady)
	p.Shows(e2e.GenresByID{"1": "c"})
}

func TestSourceWithoutPartitionsRefusesToBeAskedForOne(t *testing.T) {
	api := e2e.NewMovieAPI(t, 10, e2e.Film(1, "a", 1))
	p := e2e.NewTagsProject(t, api.Pipeline(""))
	e2e.Contains(t, p.Do(2, "run", "--partition", "2026-03-01").Error, "has no partitions")
	p.Configure(e2e.TaggedFile)
	e2e.Contains(t, p.Do(2, "run", "--partition", "2026-03-01").Error, "users.csv has no partitions")
}
