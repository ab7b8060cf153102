package versions

import (
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
	"feeder/test/e2e"
)

// csvOfRows returns a header and the rows numbered from 1 to n.
func csvOfRows(header string, n int, row func(id int) string) string {
	lines := []string{header}
	for id := 1; id <= n; id++ {
		lines = append(lines, row(id))
	}
	return strings.Join(lines, "\n") + "\n"
}

// wantsHeldFor writes users.csv, and checks that a dry run and a run are both held by just those checks.
func wantsHeldFor(p *e2e.Project, content string, checks ...string) receipt.Receipt {
	p.T.Helper()
	p.Write("users.csv", content)
	e2e.Equal(p.T, "checks failed by a dry run", p.Do(e2e.ExitHeld, "run", "--dry-run").Findings.Failed().Names(), checks)
	held := p.Do(e2e.ExitHeld, "run")
	e2e.Equal(p.T, "failed checks", held.Findings.Failed().Names(), checks)
	return held
}

func againstBothProfiles(t *testing.T, test func(t *testing.T, age func(*e2e.Project))) {
	t.Helper()
	t.Parallel()
	t.Run("current", func(t *testing.T) { test(t, func(*e2e.Project) {}) })
	t.Run("first release", func(t *testing.T) { test(t, (*e2e.Project).AsFirstReleaseProfiled) })
}

const zeroTaste = `"[0.0,0.0,0.0,0.0]"`

func tasteOf(id int) string {
	return fmt.Sprintf(`"[%.4f,%.4f,0.25,-0.5]"`, math.Sin(float64(id)), math.Cos(float64(id)))
}

func TestABrokenDayIsHeldByDefault(t *testing.T) {
	const header = "id,taste,spend,city,plan,made_at"
	onlyIf := func(filled bool, value string) string {
		if filled {
			return value
		}
		return ""
	}
	sound := csvOfRows(header, 300, func(id int) string {
		return fmt.Sprintf("%d,%s,%d,%s,plan%d,2026-03-01T02:00:%02dZ", id, tasteOf(id), id, onlyIf(id%100 >= 39, "Oslo"), id%3, id/10)
	})
	broken := func(day int) string {
		return csvOfRows(header, 300, func(id int) string {
			return fmt.Sprintf("%d,%s,0,%s,unknown,2026-03-%02dT02:00:00Z", id, zeroTaste, onlyIf(id%100 == 0, "Oslo"), day)
		})
	}
	againstBothProfiles(t, func(t *testing.T, age func(*e2e.Project)) {
		t.Helper()
		p := e2e.NewProject(t, e2e.FromFile+"columns: {taste: list<float>}")
		first := p.Publish(sound)
		age(p)
		held := wantsHeldFor(p, broken(2), "zero_vectors.taste", "constant.spend", "null_rate.city", "constant.plan")
		e2e.Equal(t, "the live version", p.Get("1").Version, first.Version)

		p.Do(0, "approve", held.Version)
		age(p)
		p.Publish(broken(3))
	})
}

func TestAllowConstantSparesAColumn(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile+"validate: {allow_constant: [sale]}")
	p.Publish(csvOfRows("id,sale,stock", 200, func(id int) string { return fmt.Sprintf("%d,%d,%[1]d", id, id%2) }))
	wantsHeldFor(p, csvOfRows("id,sale,stock", 200, func(id int) string { return fmt.Sprint(id, ",0,0") }), "constant.stock")
}

func TestMostlyZeroVectorsAreHeldOnAFirstLoad(t *testing.T) {
	p := e2e.NewVectorProject(t, localstack.Milvus, "source: {file: users.csv}\nkey: id\nvector: {column: taste, metric: ip}\n")
	wantsHeldFor(p.Project, csvOfRows("id,taste", 120, func(id int) string {
		if id > 40 {
			return fmt.Sprint(id, ",", zeroTaste)
		}
		return fmt.Sprint(id, ",", tasteOf(id))
	}), "zero_vectors.taste")
}

func TestListsWithEqualScoresOrRewrittenIDsAreHeld(t *testing.T) {
	ranking := func(format string, first int) string {
		return csvOfRows("genre,film,plays", 150, func(id int) string { return fmt.Sprintf(format, id%3, first+id, id) })
	}
	againstBothProfiles(t, func(t *testing.T, age func(*e2e.Project)) {
		t.Helper()
		p := e2e.NewListsProject(t, listByGenre)
		p.Publish(ranking("g%d,%d,%d", 0))
		age(p)
		e2e.Contains(t, wantsHeldFor(p, ranking("g%d,movie:%d,%d", 0), "id_form").Error, `ids such as "movie:`, `where live ones are such as "`)
		wantsHeldFor(p, ranking("G%d,%d,%d", 0), "max_lost")
		wantsHeldFor(p, ranking("g%[1]d,%[2]d,1", 0), "constant.plays")
		p.Publish(ranking("g%d,%d,%d", 5000))
	})
}

func TestAFewKeysInAnotherFormAreHeld(t *testing.T) {
	keyed := func(format string) string {
		return csvOfRows("id,age", 5, func(id int) string { return fmt.Sprintf(format, id) + ",30" })
	}
	p := e2e.NewProject(t, e2e.FromFile)
	p.Publish(keyed("%d"))
	wantsHeldFor(p, keyed("user:%d"), "max_lost")
}

func TestCollapsedTagsAreHeld(t *testing.T) {
	const header = "id,genres,studio,at"
	p := e2e.NewTagsProject(t, "source: {file: users.csv}\nkey: id\ntags: genres\nfields: studio\ncursor: at\n")
	sound := func(id int) string { return fmt.Sprintf("%d,g%d,s%d,%s", id, id%5, id%7, e2e.Hour(1)) }
	p.Publish(csvOfRows(header, 300, sound))

	t.Log("an increment may give all its rows one value")
	p.Publish(csvOfRows(header, 300, func(id int) string {
		if id > 120 {
			return sound(id)
		}
		return fmt.Sprintf("%d,g%d,bought,%s", id, id%5, e2e.Hour(9))
	}))

	broken := csvOfRows(header, 300, func(id int) string {
		if id%100 == 0 {
			return fmt.Sprintf("%d,none,s1,%s", id, e2e.Hour(20))
		}
		return fmt.Sprintf("%d,none,,%s", id, e2e.Hour(20))
	})
	before, want := p.Searchable("genres"), []string{"null_rate.studio", "constant.genres"}
	wantsHeldFor(p, broken, want...)
	e2e.Equal(t, "checks failed by a repair", p.Do(e2e.ExitHeld, "reconcile", "--repair").Findings.Failed().Names(), want)
	e2e.Equal(t, "checks failed by a rebuild", p.Do(e2e.ExitHeld, "run", "--rebuild").Findings.Failed().Names(), want)
	p.Shows(before)
	e2e.Equal(t, "outcome", p.Do(0, "approve").Outcome, receipt.Published)
	e2e.Contains(t, string(p.Get("1").Value), "none")
}

func TestTagsKeysInAnotherSpellingAreHeld(t *testing.T) {
	// The last 20 rows have keys in the given format, and changed at that hour.
	films := func(count int, format string, changed int) string {
		return csvOfRows("id,genres,at", count, func(id int) string {
			if id <= count-20 {
				return fmt.Sprintf("%d,g%[1]d,%s", id, e2e.Hour(1))
			}
			return fmt.Sprintf(format+",g%[1]d,%s", id, e2e.Hour(changed))
		})
	}
	// Without verbatim, the reader would take 201.0 for 201.
	p := e2e.NewTagsProject(t, "source: {file: users.csv, verbatim: true}\nkey: id\ntags: genres\ncursor: at\n")
	p.Publish(films(200, "%d", 1))
	p.Publish(films(220, "%d", 2))
	before, want := p.Searchable("genres"), []string{"id_form"}
	e2e.Contains(t, wantsHeldFor(p, films(220, "%d.0", 3), want...).Error, `keys such as "201.0", where the live one is "201"`)
	e2e.Equal(t, "checks failed by a repair", p.Do(e2e.ExitHeld, "reconcile", "--repair").Findings.Failed().Names(), want)
	e2e.Equal(t, "checks failed by a rebuild", p.Do(e2e.ExitHeld, "run", "--rebuild").Findings.Failed().Names(), want)
	p.Shows(before)

	p.Do(0, "approve")
	e2e.Equal(t, "documents", len(p.Searchable("genres")), 220)
	p.Publish(films(220, "%d.0", 3) + "221.0,g221," + e2e.Hour(4) + "\n")
}

func TestALimitEqualToTheDefaultAppliesExactly(t *testing.T) {
	t.Run("features", func(t *testing.T) {
		p := e2e.NewProject(t, e2e.FromFile+"validate: {row_count: {max_drop: 20%}}")
		p.Publish(e2e.Users(10, "a"))
		wantsHeldFor(p, e2e.Users(7, "a"), "row_count.max_drop")
	})
	t.Run("tags", func(t *testing.T) {
		const pipeline = "source: {file: users.csv}\nkey: id\ntags: edition\n"
		p := e2e.NewTagsProject(t, pipeline+"validate: {invalid_rows: 0.1%}")
		wantsHeldFor(p, e2e.Users(20, "a")+",30,a\n", "invalid_rows")
		p.Do(0, "reject")
		p.Configure(pipeline)
		e2e.Equal(t, "dead letters under the default", p.Do(0, "run").Counts.DeadLettered, 1)
	})
	t.Run("rules", func(t *testing.T) {
		p := e2e.NewProjectOf(t, spec.Rules, localstack.Redis, "source: {file: users.csv}\nvalidate: {row_count: {max_drop: 20%}}")
		rules := func(deleted int) string {
			return csvOfRows("id,updated_at,action,item,deleted", 10, func(id int) string {
				if id <= deleted {
					return fmt.Sprintf("r%d,%s,block,%[1]d,true", id, e2e.Hour(2))
				}
				return fmt.Sprintf("r%d,%s,block,%[1]d,false", id, e2e.Hour(1))
			})
		}
		p.Publish(rules(0))
		wantsHeldFor(p, rules(3), "row_count.max_drop")
	})
}

func TestAMeasureWithNoLimitIsNotCountedAsPassed(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile+"validate: {null_rate: {age: 1%}}")
	p.Write("users.csv", e2e.Users(20, "a"))
	out := strings.Join(strings.Fields(p.Feeder(0, "run", "users", "--worker", "--dry-run")), " ")
	e2e.Contains(t, out, "4 of 4 passed, 1 measured with no limit", "ok null_rate.age", "measured null_rate.edition")
	e2e.Contains(t, p.Feeder(0, "run", "users", "--worker", "--json"), `"column":"edition","found":"0%","failed":false,"result":"measured"`)
}

// Each year's most rated films are largely new, and are sound. The same films under other ids are not.
func TestMovieLensYearsPassTheDefaultChecks(t *testing.T) {
	file, err := os.Open(filepath.Join(stacktest.Shared(t, "movielens"), "ratings.csv"))
	e2e.Must(t, err)
	defer file.Close()
	ratings, err := csv.NewReader(file).ReadAll()
	e2e.Must(t, err)
	played := func(format, from, until string) string {
		counts := map[string]int{}
		for _, rating := range ratings[1:] {
			if at := rating[3]; len(at) == len(from) && at >= from && at < until {
				counts[rating[1]]++
			}
		}
		lines := []string{"film,plays"}
		for film, n := range counts {
			lines = append(lines, fmt.Sprintf(format, film, n))
		}
		return strings.Join(lines, "\n") + "\n"
	}
	const y2014, y2015, y2016 = "1388534400", "1420070400", "1451606400"
	p := e2e.NewListsProject(t, oneList)
	p.Publish(played("%s,%d", y2014, y2015))
	p.Publish(played("%s,%d", y2015, y2016))
	wantsHeldFor(p, played("movie:%s,%d", y2015, y2016), "id_form")
}
