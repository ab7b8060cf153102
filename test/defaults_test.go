package test

import (
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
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
func (p *project) wantsHeldFor(content string, checks ...string) receipt.Receipt {
	p.t.Helper()
	p.write("users.csv", content)
	equal(p.t, "checks failed by a dry run", p.do(exitHeld, "run", "--dry-run").Findings.Failed().Names(), checks)
	held := p.do(exitHeld, "run")
	equal(p.t, "failed checks", held.Findings.Failed().Names(), checks)
	return held
}

// asFirstReleaseProfiled takes from the catalog what the profiles of the first release do not have.
func (p *project) asFirstReleaseProfiled() {
	p.t.Helper()
	client, key := p.redis(), p.keys(":users:catalog")[0]
	document, err := client.HGet(p.t.Context(), key, "catalog").Result()
	must(p.t, err)
	added := regexp.MustCompile(`,"content":\{[^{}]*(\{[^{}]*\})?\}|,"items":\[[^\]]*\]`)
	equal(p.t, "the profile has something to take", added.MatchString(document), true)
	must(p.t, client.HSet(p.t.Context(), key, "catalog", added.ReplaceAllString(document, "")).Err())
}

func againstBothProfiles(t *testing.T, test func(t *testing.T, age func(*project))) {
	t.Helper()
	t.Parallel()
	t.Run("current", func(t *testing.T) { test(t, func(*project) {}) })
	t.Run("first release", func(t *testing.T) { test(t, (*project).asFirstReleaseProfiled) })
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
	againstBothProfiles(t, func(t *testing.T, age func(*project)) {
		t.Helper()
		p := newProject(t, fromFile+"columns: {taste: list<float>}")
		first := p.publish(sound)
		age(p)
		held := p.wantsHeldFor(broken(2), "zero_vectors.taste", "constant.spend", "null_rate.city", "constant.plan")
		equal(t, "the live version", p.get("1").Version, first.Version)

		p.do(0, "approve", held.Version)
		age(p)
		p.publish(broken(3))
	})
}

func TestAllowConstantSparesAColumn(t *testing.T) {
	p := newProject(t, fromFile+"validate: {allow_constant: [sale]}")
	p.publish(csvOfRows("id,sale,stock", 200, func(id int) string { return fmt.Sprintf("%d,%d,%[1]d", id, id%2) }))
	p.wantsHeldFor(csvOfRows("id,sale,stock", 200, func(id int) string { return fmt.Sprint(id, ",0,0") }), "constant.stock")
}

func TestMostlyZeroVectorsAreHeldOnAFirstLoad(t *testing.T) {
	p := newVectorProject(t, localstack.Milvus, "source: {file: users.csv}\nkey: id\nvector: {column: taste, metric: ip}\n")
	p.wantsHeldFor(csvOfRows("id,taste", 120, func(id int) string {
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
	againstBothProfiles(t, func(t *testing.T, age func(*project)) {
		t.Helper()
		p := newListsProject(t, listByGenre)
		p.publish(ranking("g%d,%d,%d", 0))
		age(p)
		contains(t, p.wantsHeldFor(ranking("g%d,movie:%d,%d", 0), "id_form").Error, `ids such as "movie:`, `where live ones are such as "`)
		p.wantsHeldFor(ranking("G%d,%d,%d", 0), "max_lost")
		p.wantsHeldFor(ranking("g%[1]d,%[2]d,1", 0), "constant.plays")
		p.publish(ranking("g%d,%d,%d", 5000))
	})
}

func TestAFewKeysInAnotherFormAreHeld(t *testing.T) {
	keyed := func(format string) string {
		return csvOfRows("id,age", 5, func(id int) string { return fmt.Sprintf(format, id) + ",30" })
	}
	p := newProject(t, fromFile)
	p.publish(keyed("%d"))
	p.wantsHeldFor(keyed("user:%d"), "max_lost")
}

func TestCollapsedTagsAreHeld(t *testing.T) {
	const header = "id,genres,studio,at"
	p := newTagsProject(t, "source: {file: users.csv}\nkey: id\ntags: genres\nfields: studio\ncursor: at\n")
	sound := func(id int) string { return fmt.Sprintf("%d,g%d,s%d,%s", id, id%5, id%7, hour(1)) }
	p.publish(csvOfRows(header, 300, sound))

	t.Log("an increment may give all its rows one value")
	p.publish(csvOfRows(header, 300, func(id int) string {
		if id > 120 {
			return sound(id)
		}
		return fmt.Sprintf("%d,g%d,bought,%s", id, id%5, hour(9))
	}))

	broken := csvOfRows(header, 300, func(id int) string {
		if id%100 == 0 {
			return fmt.Sprintf("%d,none,s1,%s", id, hour(20))
		}
		return fmt.Sprintf("%d,none,,%s", id, hour(20))
	})
	before, want := p.searchable("genres"), []string{"null_rate.studio", "constant.genres"}
	p.wantsHeldFor(broken, want...)
	equal(t, "checks failed by a repair", p.do(exitHeld, "reconcile", "--repair").Findings.Failed().Names(), want)
	equal(t, "checks failed by a rebuild", p.do(exitHeld, "run", "--rebuild").Findings.Failed().Names(), want)
	p.shows(before)
	equal(t, "outcome", p.do(0, "approve").Outcome, receipt.Published)
	contains(t, string(p.get("1").Value), "none")
}

func TestTagsKeysInAnotherSpellingAreHeld(t *testing.T) {
	// The last 20 rows have keys in the given format, and changed at that hour.
	films := func(count int, format string, changed int) string {
		return csvOfRows("id,genres,at", count, func(id int) string {
			if id <= count-20 {
				return fmt.Sprintf("%d,g%[1]d,%s", id, hour(1))
			}
			return fmt.Sprintf(format+",g%[1]d,%s", id, hour(changed))
		})
	}
	// Without verbatim, the reader would take 201.0 for 201.
	p := newTagsProject(t, "source: {file: users.csv, verbatim: true}\nkey: id\ntags: genres\ncursor: at\n")
	p.publish(films(200, "%d", 1))
	p.publish(films(220, "%d", 2))
	before, want := p.searchable("genres"), []string{"id_form"}
	contains(t, p.wantsHeldFor(films(220, "%d.0", 3), want...).Error, `keys such as "201.0", where the live one is "201"`)
	equal(t, "checks failed by a repair", p.do(exitHeld, "reconcile", "--repair").Findings.Failed().Names(), want)
	equal(t, "checks failed by a rebuild", p.do(exitHeld, "run", "--rebuild").Findings.Failed().Names(), want)
	p.shows(before)

	p.do(0, "approve")
	equal(t, "documents", len(p.searchable("genres")), 220)
	p.publish(films(220, "%d.0", 3) + "221.0,g221," + hour(4) + "\n")
}

func TestALimitEqualToTheDefaultAppliesExactly(t *testing.T) {
	t.Run("features", func(t *testing.T) {
		p := newProject(t, fromFile+"validate: {row_count: {max_drop: 20%}}")
		p.publish(users(10, "a"))
		p.wantsHeldFor(users(7, "a"), "row_count.max_drop")
	})
	t.Run("tags", func(t *testing.T) {
		const pipeline = "source: {file: users.csv}\nkey: id\ntags: edition\n"
		p := newTagsProject(t, pipeline+"validate: {invalid_rows: 0.1%}")
		p.wantsHeldFor(users(20, "a")+",30,a\n", "invalid_rows")
		p.do(0, "reject")
		p.configure(pipeline)
		equal(t, "dead letters under the default", p.do(0, "run").Counts.DeadLettered, 1)
	})
	t.Run("rules", func(t *testing.T) {
		p := newProjectOf(t, spec.Rules, localstack.Redis, "source: {file: users.csv}\nvalidate: {row_count: {max_drop: 20%}}")
		rules := func(deleted int) string {
			return csvOfRows("id,updated_at,action,item,deleted", 10, func(id int) string {
				if id <= deleted {
					return fmt.Sprintf("r%d,%s,block,%[1]d,true", id, hour(2))
				}
				return fmt.Sprintf("r%d,%s,block,%[1]d,false", id, hour(1))
			})
		}
		p.publish(rules(0))
		p.wantsHeldFor(rules(3), "row_count.max_drop")
	})
}

func TestAMeasureWithNoLimitIsNotCountedAsPassed(t *testing.T) {
	p := newProject(t, fromFile+"validate: {null_rate: {age: 1%}}")
	p.write("users.csv", users(20, "a"))
	out := strings.Join(strings.Fields(p.feeder(0, "run", "users", "--worker", "--dry-run")), " ")
	contains(t, out, "4 of 4 passed, 1 measured with no limit", "ok null_rate.age", "measured null_rate.edition")
	contains(t, p.feeder(0, "run", "users", "--worker", "--json"), `"column":"edition","found":"0%","failed":false,"result":"measured"`)
}

// Each year's most rated films are largely new, and are sound. The same films under other ids are not.
func TestMovieLensYearsPassTheDefaultChecks(t *testing.T) {
	file, err := os.Open(filepath.Join(stacktest.Shared(t, "movielens"), "ratings.csv"))
	must(t, err)
	defer file.Close()
	ratings, err := csv.NewReader(file).ReadAll()
	must(t, err)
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
	p := newListsProject(t, oneList)
	p.publish(played("%s,%d", y2014, y2015))
	p.publish(played("%s,%d", y2015, y2016))
	p.wantsHeldFor(played("movie:%s,%d", y2015, y2016), "id_form")
}
