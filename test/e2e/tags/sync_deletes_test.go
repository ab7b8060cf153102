package tags

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"feeder/internal/run/receipt"
	"feeder/test/e2e"
)

const hideHidden = "where: {genres: {not_in: hidden}}\n"

func TestDeletedRowGoesWhateverElseItHolds(t *testing.T) {
	type row struct {
		ID     int64  `parquet:"id"`
		Genres string `parquet:"genres"`
		Score  string `parquet:"score"`
		At     string `parquet:"at"`
		Gone   bool   `parquet:"gone"`
	}
	encodings := map[string]func(...row) string{
		"csv": func(rows ...row) string {
			return tagged("id,genres,score,at,gone", len(rows), func(id int) string {
				r := rows[id-1]
				return fmt.Sprintf("%d,%s,%s,%s,%t", r.ID, r.Genres, r.Score, r.At, r.Gone)
			})
		},
		"jsonl": func(rows ...row) string {
			return tagged("", len(rows), func(id int) string {
				r := rows[id-1]
				return fmt.Sprintf(`{"id":%d,"genres":%q,"score":%q,"at":%q,"gone":%t}`, r.ID, r.Genres, r.Score, r.At, r.Gone)
			})
		},
		"parquet": func(rows ...row) string {
			var out bytes.Buffer
			e2e.Must(t, parquet.Write(&out, rows))
			return out.String()
		},
	}
	t.Parallel()
	for format, encode := range encodings {
		t.Run(format, func(t *testing.T) {
			p := e2e.NewTagsProject(t, "source: {file: users.csv, format: "+format+"}\nkey: id\ntags: genres\nfields: score\ncolumns: {score: float}\ncursor: at\ndeleted: gone\n"+hideHidden)
			var rows []row
			for id := range int64(6) {
				rows = append(rows, row{id + 1, "a", "0.5", e2e.Hour(1), false})
			}
			p.Publish(encode(rows...))
			r := p.Publish(encode(
				row{1, "[broken", "0.5", e2e.Hour(2), true}, row{2, "a", "n/a", e2e.Hour(2), true}, row{3, "a", "0.5", "soon", true},
				row{4, "a", "0.5", "2099-01-01T00:00:00Z", true}, row{5, "hidden", "n/a", e2e.Hour(2), false}, row{6, "b", "n/a", e2e.Hour(2), false},
			))
			e2e.Equal(t, "counts", r.Counts, receipt.Counts{Read: 6, Written: 5, DeadLettered: 1})
			p.Shows(e2e.GenresByID{"6": "a"})
		})
	}
}

func TestAPIRowGoesWhenDeletedOrLeftOut(t *testing.T) {
	p, a := e2e.NewAPIProject(t, hideHidden, 100, e2e.Films(1, 30, "a", 1)...)
	p.Syncs(30)
	a.Put(e2e.Film(1, "hidden", 2), flagged(true, e2e.Film(2, map[string]int{"no": 1}, 2))[0])
	e2e.Equal(t, "rows that a dry run would write", p.Do(0, "run", "--dry-run").Counts.Written, 2)
	p.Syncs(2)
	p.Shows(e2e.AsFound(e2e.Films(3, 30, "a", 0)))
	p.Syncs(0)

	a.Put(e2e.Films(3, 22, "hidden", 3)...)
	isHeld(p, "row_count.max_drop", "run")
	e2e.Equal(t, "rows written", p.Do(0, "approve").Counts.Written, 20)
	a.Put(e2e.Film(3, "back", 4))
	p.Syncs(1)
	p.Shows(e2e.AsFound(e2e.Films(3, 3, "back", 0), e2e.Films(23, 30, "a", 0)))
}

func TestRowThatIsLeftOutHidesNoOtherOfItsKeyInAnyChunk(t *testing.T) {
	p := e2e.NewTagsProject(t, e2e.TaggedFile+hideHidden+"chunk_rows: 1")
	rows := tagged("id,genres", e2e.SeveralChunks, func(id int) string { return fmt.Sprint(id, ",a") })
	p.Publish(rows)
	rows = strings.Replace(rows, "\n2,a\n", "\n2,hidden\n3999,hidden\n", 1)
	r := p.Publish(strings.Replace(rows, "\n3000,a\n", "\n3000,hidden\n1,hidden\n", 1))
	e2e.Equal(t, "counts", r.Counts, receipt.Counts{Read: e2e.SeveralChunks + 2, Written: 2, Filtered: 2, Unchanged: e2e.SeveralChunks - 2})
	found := p.Searchable("genres")
	e2e.Equal(t, "genres", []string{found["1"], found["2"], found["3000"], found["3999"]}, []string{"a", "", "", "a"})
	e2e.Equal(t, "outcome", p.Do(0, "reconcile").Outcome, receipt.Matches)
}

func TestSQLRowGoesWhenDeletedOrLeftOut(t *testing.T) {
	// In this query the rows 5 and 15 share a key.
	const query = "source: {database: 'URL', query: 'SELECT id % 10 AS id, genres, at, gone FROM movies'}\n"
	sqlOnBoth(t, query+sqlTightly+hideHidden, func(t *testing.T, s *sqlProject) {
		t.Helper()
		s.put("a", "10:00:00", 1, 2, 5)
		s.put("a", "11:00:00", 3)
		s.Do(0, "run")
		s.put("hidden", "12:00:00", 1, 15)
		s.put("[broken", "12:00:00", 2)
		s.exec("UPDATE movies SET gone = true WHERE id = 2")
		s.Syncs(2)
		s.Shows(e2e.GenresByID{"3": "a", "5": "a"})
		e2e.Equal(t, "outcome", s.Do(0, "reconcile").Outcome, receipt.Matches)
	})
}

func TestHeldRebuildKeepsNoChangeFromTheLiveIndex(t *testing.T) {
	a := e2e.NewMovieAPI(t, 100, e2e.Films(1, 40, "a", 1)...)
	p := e2e.NewTagsProject(t, a.Pipeline(""))
	p.Syncs(40)
	a.Replace(e2e.Films(1, 20, "a", 1)...)
	isHeld(p, "row_count.max_drop", "run --rebuild")

	a.Put(flagged(true, e2e.Film(1, "a", 2))[0], e2e.Film(2, "new", 2))
	p.Do(e2e.ExitHeld, "run")
	p.Shows(e2e.AsFound(e2e.Films(2, 2, "new", 0), e2e.Films(3, 40, "a", 0)))
	e2e.Equal(t, "alerts", p.Alerts(), "held")

	// Under another version of the source, the live index takes only what is deleted.
	p.Configure(a.Pipeline(", version: v2"))
	a.Put(flagged(true, e2e.Film(3, "a", 3))[0], e2e.Film(4, "v2", 3))
	held := p.Do(e2e.ExitHeld, "run")
	e2e.Contains(t, strings.Join(held.Warnings, "\n"), "only deletions")
	p.Shows(e2e.AsFound(e2e.Films(2, 2, "new", 0), e2e.Films(4, 40, "a", 0)))

	e2e.Equal(t, "rebuilt", p.Do(0, "approve", held.Version).Window.Rebuilt, true)
	p.Shows(e2e.AsFound(e2e.Films(2, 2, "new", 0), e2e.Films(4, 4, "v2", 0), e2e.Films(5, 20, "a", 0)))
	e2e.Equal(t, "alerts", p.Alerts(), "")
}

func TestMassDeletionAheadOfARebuildIsHeldAndTheRebuildFollows(t *testing.T) {
	p, a := e2e.NewAPIProject(t, "", 100, e2e.Films(1, 40, "a", 1)...)
	p.Syncs(40)
	a.Put(flagged(true, e2e.Films(1, 20, "a", 2)...)...)
	isHeld(p, "row_count.max_drop", "run --rebuild")
	isHeld(p, "row_count.max_drop", "run")
	e2e.Equal(t, "rebuilt", p.Do(0, "approve").Window.Rebuilt, true)
	p.Shows(e2e.AsFound(e2e.Films(21, 40, "a", 0)))
}

func TestCorrectingTheEncodingReadsEverythingAgain(t *testing.T) {
	pipeline := func(encoding string) string {
		return "source: {file: users.csv, encoding: " + encoding + "}\nkey: id\ntags: genres\ncursor: at"
	}
	p := e2e.NewTagsProject(t, pipeline("windows-1252"))
	p.Publish("id,genres,at\n1,\xcc\xe8\xf0,2026-01-01 00:00\n2,a,2026-03-01 00:00\n")
	p.Configure(pipeline("windows-1251"))
	e2e.Contains(t, strings.Join(p.Syncs(1).Warnings, "\n"), "everything is read again")
	p.Shows(e2e.GenresByID{"1": "Мир", "2": "a"})
}
