package demo

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/google/renameio/v2"
)

const (
	films = len(adjectives) * len(nouns)
	// lateFilm reaches the copy of the content table after a film that was changed later.
	lateFilm = 3
)

var (
	countries  = [...]string{"BR", "DE", "IN", "JP", "NA", "US"}
	genres     = [...]string{"Action", "Comedy", "Documentary", "Drama", "Horror", "Romance"}
	adjectives = [...]string{
		"Amber", "Borrowed", "Crooked", "Distant", "Eleventh", "Frozen", "Gentle", "Hollow", "Idle",
		"Jealous", "Loud", "Midnight", "Northern", "Paper", "Restless", "Salty", "Tin",
	}
	nouns = [...]string{
		"Almanac", "Balloon", "Carousel", "Dentist", "Engine", "Ferry", "Glacier", "Harbour", "Inkwell", "Juggler",
		"Kettle", "Lantern", "Meadow", "Nephew", "Orchard", "Parade", "Quarry", "Robot", "Signal", "Tram",
	}
)

type film struct {
	id, title, genres string
	rating            float64
	plays             int
	embedding         [len(genres)]float64
}

// newFilm returns the same film for the same id. Films of one genre lie near each other.
func newFilm(id int) film {
	random := rand.New(rand.NewPCG(uint64(id), 2))
	genre := random.IntN(len(genres))
	f := film{
		id: strconv.Itoa(id), title: "The " + adjectives[id%len(adjectives)] + " " + nouns[id%len(nouns)],
		genres: genres[genre], rating: 2 + 3*random.Float64(), plays: random.IntN(100_000),
	}
	for i := range f.embedding {
		f.embedding[i] = random.NormFloat64() / 4
	}
	f.embedding[genre]++
	return f
}

// writeDay writes a ready partition of generated users, as a nightly job would.
func writeDay(dir string, day time.Time, users int) error {
	var text bytes.Buffer
	text.WriteString("user_id,age,country,plays_7d,liked_genres,seen,embedding\n")
	daily := rand.New(rand.NewPCG(uint64(day.Unix()), 0))
	for id := 1; id <= users; id++ {
		fixed := rand.New(rand.NewPCG(uint64(id), 1))
		liked := fixed.Perm(len(genres))
		var embedding [len(genres)]float64
		embedding[liked[0]], embedding[liked[1]], embedding[liked[2]] = 1, 0.75, 0.25
		fmt.Fprintf(&text, "%d,%d,%s,%d,%s|%s,%d|%d,%v\n", id, 18+fixed.IntN(60), countries[fixed.IntN(len(countries))],
			daily.IntN(200), genres[liked[0]], genres[liked[1]], 1+fixed.IntN(films), 1+fixed.IntN(films), embedding)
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

// writeMovies writes a copy of a content table. Only with late does it have lateFilm.
func writeMovies(dir string, day time.Time, late bool) error {
	text := []byte("movie_id,genres,updated_at\n")
	for id := 1; id <= films; id++ {
		changed := "08:30"
		switch {
		case id == lateFilm && !late:
			continue
		case id == lateFilm:
			changed = "10:00"
		case id == films:
			changed = "10:05"
		}
		text = fmt.Appendf(text, "%d,%s,%s %s:00\n", id, newFilm(id).genres, day.Format(time.DateOnly), changed)
	}
	return os.WriteFile(filepath.Join(dir, "movies.csv"), text, 0o666)
}

// writeCatalogue replaces the file in one step, as a schedule may be reading it.
func writeCatalogue(dir string, now time.Time) error {
	text := []byte("movie_id,title,genres,rating,plays,counted_at,embedding\n")
	for id := 1; id <= films; id++ {
		f := newFilm(id)
		text = fmt.Appendf(text, "%s,%s,%s,%.1f,%d,%s,%.3f\n",
			f.id, f.title, f.genres, f.rating, f.plays, now.UTC().Format(time.RFC3339), f.embedding)
	}
	return renameio.WriteFile(filepath.Join(dir, "catalogue.csv"), text, 0o666)
}

func writeRules(dir string) error {
	return os.WriteFile(filepath.Join(dir, "rules.csv"), []byte("id,updated_at,action,item\nr1,2024-01-01 09:00:00,block,13\n"), 0o666)
}
