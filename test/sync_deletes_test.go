package test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"feeder/internal/run/receipt"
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
			must(t, parquet.Write(&out, rows))
			return out.String()
		},
	}
	t.Parallel()
	for format, encode := range encodings {
		t.Run(format, func(t *testing.T) {
			p := newTagsProject(t, "source: {file: users.csv, format: "+format+"}\nkey: id\ntags: genres\nfields: score\ncolumns: {score: float}\ncursor: at\ndeleted: gone\n"+hideHidden)
			var rows []row
			for id := range int64(6) {
				rows = append(rows, row{id + 1, "a", "0.5", hour(1), false})
			}
			p.publish(encode(rows...))
			r := p.publish(encode(
				row{1, "[broken", "0.5", hour(2), true}, row{2, "a", "n/a", hour(2), true}, row{3, "a", "0.5", "soon", true},
				row{4, "a", "0.5", "2099-01-01T00:00:00Z", true}, row{5, "hidden", "n/a", hour(2), false}, row{6, "b", "n/a", hour(2), false},
			))
			equal(t, "counts", r.Counts, receipt.Counts{Read: 6, Written: 5, DeadLettered: 1})
			p.shows(genresByID{"6": "a"})
		})
	}
}

func TestAPIRowGoesWhenDeletedOrLeftOut(t *testing.T) {
	p, a := newAPIProject(t, hideHidden, 100, films(1, 30, "a", 1)...)
	p.syncs(30)
	a.put(film(1, "hidden", 2), flagged(true, film(2, map[string]int{"no": 1}, 2))[0])
	equal(t, "rows that a dry run would write", p.do(0, "run", "--dry-run").Counts.Written, 2)
	p.syncs(2)
	p.shows(asFound(films(3, 30, "a", 0)))
	p.syncs(0)

	a.put(films(3, 22, "hidden", 3)...)
	p.isHeld("row_count.max_drop", "run")
	equal(t, "rows written", p.do(0, "approve").Counts.Written, 20)
	a.put(film(3, "back", 4))
	p.syncs(1)
	p.shows(asFound(films(3, 3, "back", 0), films(23, 30, "a", 0)))
}

func TestRowThatIsLeftOutHidesNoOtherOfItsKeyInAnyChunk(t *testing.T) {
	p := newTagsProject(t, taggedFile+hideHidden+"chunk_rows: 1")
	rows := tagged("id,genres", severalChunks, func(id int) string { return fmt.Sprint(id, ",a") })
	p.publish(rows)
	rows = strings.Replace(rows, "\n2,a\n", "\n2,hidden\n3999,hidden\n", 1)
	r := p.publish(strings.Replace(rows, "\n3000,a\n", "\n3000,hidden\n1,hidden\n", 1))
	equal(t, "counts", r.Counts, receipt.Counts{Read: severalChunks + 2, Written: 2, Filtered: 2, Unchanged: severalChunks - 2})
	found := p.searchable("genres")
	equal(t, "genres", []string{found["1"], found["2"], found["3000"], found["3999"]}, []string{"a", "", "", "a"})
	equal(t, "outcome", p.do(0, "reconcile").Outcome, receipt.Matches)
}

func TestSQLRowGoesWhenDeletedOrLeftOut(t *testing.T) {
	// In this query the rows 5 and 15 share a key.
	const query = "source: {database: 'URL', query: 'SELECT id % 10 AS id, genres, at, gone FROM movies'}\n"
	sqlOnBoth(t, query+sqlTightly+hideHidden, func(t *testing.T, s *sqlProject) {
		t.Helper()
		s.put("a", "10:00:00", 1, 2, 5)
		s.put("a", "11:00:00", 3)
		s.do(0, "run")
		s.put("hidden", "12:00:00", 1, 15)
		s.put("[broken", "12:00:00", 2)
		s.exec("UPDATE movies SET gone = true WHERE id = 2")
		s.syncs(2)
		s.shows(genresByID{"3": "a", "5": "a"})
		equal(t, "outcome", s.do(0, "reconcile").Outcome, receipt.Matches)
	})
}

func TestHeldRebuildKeepsNoChangeFromTheLiveIndex(t *testing.T) {
	a := newMovieAPI(t, 100, films(1, 40, "a", 1)...)
	p := newTagsProject(t, a.pipeline(""))
	p.syncs(40)
	a.replace(films(1, 20, "a", 1)...)
	p.isHeld("row_count.max_drop", "run --rebuild")

	a.put(flagged(true, film(1, "a", 2))[0], film(2, "new", 2))
	p.do(exitHeld, "run")
	p.shows(asFound(films(2, 2, "new", 0), films(3, 40, "a", 0)))
	equal(t, "alerts", p.alerts(), "held")

	// Under another version of the source, the live index takes only what is deleted.
	p.configure(a.pipeline(", version: v2"))
	a.put(flagged(true, film(3, "a", 3))[0], film(4, "v2", 3))
	held := p.do(exitHeld, "run")
	contains(t, strings.Join(held.Warnings, "\n"), "only deletions")
	p.shows(asFound(films(2, 2, "new", 0), films(4, 40, "a", 0)))

	equal(t, "rebuilt", p.do(0, "approve", held.Version).Window.Rebuilt, true)
	p.shows(asFound(films(2, 2, "new", 0), films(4, 4, "v2", 0), films(5, 20, "a", 0)))
	equal(t, "alerts", p.alerts(), "")
}

func TestMassDeletionAheadOfARebuildIsHeldAndTheRebuildFollows(t *testing.T) {
	p, a := newAPIProject(t, "", 100, films(1, 40, "a", 1)...)
	p.syncs(40)
	a.put(flagged(true, films(1, 20, "a", 2)...)...)
	p.isHeld("row_count.max_drop", "run --rebuild")
	p.isHeld("row_count.max_drop", "run")
	equal(t, "rebuilt", p.do(0, "approve").Window.Rebuilt, true)
	p.shows(asFound(films(21, 40, "a", 0)))
}

func TestCorrectingTheEncodingReadsEverythingAgain(t *testing.T) {
	pipeline := func(encoding string) string {
		return "source: {file: users.csv, encoding: " + encoding + "}\nkey: id\ntags: genres\ncursor: at"
	}
	p := newTagsProject(t, pipeline("windows-1252"))
	p.publish("id,genres,at\n1,\xcc\xe8\xf0,2026-01-01 00:00\n2,a,2026-03-01 00:00\n")
	p.configure(pipeline("windows-1251"))
	contains(t, strings.Join(p.syncs(1).Warnings, "\n"), "everything is read again")
	p.shows(genresByID{"1": "Мир", "2": "a"})
}
