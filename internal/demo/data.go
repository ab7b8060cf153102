package demo

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"
)

const configText = `site: %[1]s
connections: local

pipelines:
  users:
    kind: features
    source: {file: lake/users/dt=*}
    key: user_id
    columns: {liked_genres: list<string>}
    covers: {partition: dt, through: end_of_day, zone: UTC}
    freshness: 4d
    confirm: {url: %[2]q}

  movie-tags:
    kind: tags
    source: {file: movies.csv} # or a database, or an HTTP API
    key: movie_id
    tags: [genres]
    cursor: {column: updated_at, overlap: 48h}

  movie-vectors:
    kind: vectors
    source: {file: catalogue.csv}
    key: movie_id
    vector: {column: embedding, metric: cosine, space: two-tower-v3}
    fields: [genre]

  popular:
    kind: lists
    source: {file: catalogue.csv}
    group_by: genre
    item: movie_id
    score: plays
    top: 5

  editorial:
    kind: rules
    source: {file: rules.csv} # or the CMS's API
    changes: {kafka: %[1]s}
    fields: {action: status, item: movie_id}
    values: {action: {OFFLINE: block, ONLINE: delete}}
`

var (
	countries = []string{"BR", "DE", "IN", "JP", "NA", "US"}
	genres    = []string{"Action", "Comedy", "Documentary", "Drama", "Horror", "Romance"}
)

// writeDay writes a ready partition of generated users, as a nightly job would.
func writeDay(dir string, day time.Time, users int) error {
	var text bytes.Buffer
	text.WriteString("user_id,age,country,plays_7d,click_rate,liked_genres\n")
	daily := rand.New(rand.NewPCG(uint64(day.Unix()), 0))
	for id := 1; id <= users; id++ {
		fixed := rand.New(rand.NewPCG(uint64(id), 1))
		liked := fixed.Perm(len(genres))
		fmt.Fprintf(&text, "%d,%d,%s,%d,%.3f,%s|%s\n", id, 18+fixed.IntN(60), countries[fixed.IntN(len(countries))],
			daily.IntN(200), daily.Float64()/4, genres[liked[0]], genres[liked[1]])
	}
	partition := filepath.Join(dir, "lake", "users", "dt="+day.Format(time.DateOnly))
	if err := os.MkdirAll(partition, 0o777); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(partition, "part-0.csv"), text.Bytes(), 0o666); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(partition, "_SUCCESS"), nil, 0o666)
}

// writeMovies writes a copy of a content table. With late, it also has a row that was changed before the newest of the others.
func writeMovies(dir string, day time.Time, late bool) error {
	text := "movie_id,genres,updated_at\n1,Comedy|Romance,%[1]s 08:30:00\n2,Horror,%[1]s 10:05:00\n"
	if late {
		text += "3,Documentary,%[1]s 10:00:00\n"
	}
	return os.WriteFile(filepath.Join(dir, "movies.csv"), fmt.Appendf(nil, text, day.Format(time.DateOnly)), 0o666)
}

// writeCatalogue writes each film's genre, plays and embedding. Films of one genre lie near each other.
func writeCatalogue(dir string, films int) error {
	text, random := []byte("movie_id,genre,plays,embedding\n"), rand.New(rand.NewPCG(2, 3))
	for id := 1; id <= films; id++ {
		genre, embedding := id%len(genres), make([]float64, len(genres))
		for i := range embedding {
			embedding[i] = random.NormFloat64() / 4
		}
		embedding[genre]++
		text = fmt.Appendf(text, "%d,%s,%d,%.3f\n", id, genres[genre], random.IntN(100_000), embedding)
	}
	return os.WriteFile(filepath.Join(dir, "catalogue.csv"), text, 0o666)
}
