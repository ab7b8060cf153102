package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"

	"feeder/internal/run/receipt"
)

const (
	TagsFromFile    = "source: {file: movies.jsonl}\nkey: id\ntags: genres\ncursor: at\ndeleted: gone\n"
	TagsFromFolders = "source: {file: lake/dt=*, mode: incremental}\nkey: id\ntags: genres\ndeleted: gone\n"
	ExitHeld        = 3
)

// A Movie is a row of a source. Genres is text such as a|b, unless a test spoils it.
type Movie struct {
	ID     int    `json:"id"`
	Genres any    `json:"genres"`
	At     string `json:"at"`
	Gone   any    `json:"gone"`
}

// GenresByID is what a search should find.
type GenresByID = map[string]string

// Hour returns the time that many hours into March 2026.
func Hour(n int) string { return time.Date(2026, 3, 1, n, 0, 0, 0, time.UTC).Format(time.RFC3339) }

func Film(id int, genres any, at int) Movie { return Movie{id, genres, Hour(at), false} }

func Films(first, last int, genres any, at int) []Movie {
	var rows []Movie
	for id := first; id <= last; id++ {
		rows = append(rows, Film(id, genres, at))
	}
	return rows
}

func AsFound(rows ...[]Movie) GenresByID {
	found := GenresByID{}
	for _, row := range slices.Concat(rows...) {
		found[strconv.Itoa(row.ID)], _ = row.Genres.(string)
	}
	return found
}

func JSONLines(rows ...Movie) string {
	var text strings.Builder
	for _, row := range rows {
		_ = json.NewEncoder(&text).Encode(row)
	}
	return text.String()
}

func (p *Project) Shows(want GenresByID) {
	p.T.Helper()
	Equal(p.T, "what a search finds", p.Searchable("genres"), want)
}

// Syncs runs the pipeline, which must succeed and change that many documents.
func (p *Project) Syncs(written int64) receipt.Receipt {
	p.T.Helper()
	r := p.Do(0, "run")
	Equal(p.T, "rows written", r.Counts.Written, written)
	return r
}

// History returns the events of a workflow's run as text, payloads included.
func (p *Project) History(workflow, run string) string {
	p.T.Helper()
	var text strings.Builder
	events := p.Temporal().GetWorkflowHistory(p.T.Context(), workflow, run, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	for events.HasNext() {
		event, err := events.Next()
		Must(p.T, err)
		fmt.Fprintln(&text, event)
	}
	return text.String()
}

// FailedStep returns the history's event for the activity that failed a run.
func (p *Project) FailedStep(r receipt.Receipt) string {
	p.T.Helper()
	for event := range strings.Lines(p.History(r.Workflow, r.Run)) {
		if strings.Contains(event, "EVENT_TYPE_ACTIVITY_TASK_FAILED") {
			return event
		}
	}
	return ""
}

const (
	TaggedFile    = "source: {file: users.csv}\nkey: id\ntags: genres\n"
	TaggedFolders = "source: {file: lake/dt=*, mode: incremental}\nkey: id\ntags: genres\n"
	// SeveralChunks is more than two batches of the file reader, each of which is a chunk under chunk_rows: 1.
	SeveralChunks = 4000
)
