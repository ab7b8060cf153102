package movielens

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"github.com/parquet-go/parquet-go"
)

const (
	likedStars = 4
	maxLiked   = 3
)

type userRow struct {
	ID        string    `parquet:"user_id"`
	Liked     []string  `parquet:"liked_genres,list"`
	Seen      []string  `parquet:"seen,list"`
	Embedding []float32 `parquet:"embedding,list"`
}

type filmRow struct {
	ID        string    `parquet:"movie_id"`
	Title     string    `parquet:"title"`
	Genres    []string  `parquet:"genres,list"`
	Ratings   int64     `parquet:"ratings"`
	Embedding []float32 `parquet:"embedding,list"`
}

type vectorRow struct {
	ID        string    `parquet:"movie_id"`
	Embedding []float32 `parquet:"embedding,list"`
}

type ruleRow struct {
	ID        string `parquet:"id"`
	UpdatedAt string `parquet:"updated_at"`
	Action    string `parquet:"action"`
	Item      string `parquet:"item"`
}

// Write puts users.parquet, movies.parquet, embeddings.parquet and rules.parquet in dir.
// Nothing in them depends on a rating that is held out.
func (d *Data) Write(dir string) error {
	var (
		users   []userRow
		films   []filmRow
		vectors []vectorRow
		rules   []ruleRow
	)
	embeddings := d.Factorise()
	for _, u := range d.users {
		row := userRow{ID: u.id, Liked: d.likedGenres(u), Embedding: embeddings.Users[u.id]}
		for _, r := range u.past {
			row.Seen = append(row.Seen, d.films[r.film].id)
		}
		users = append(users, row)
	}
	for _, f := range d.films {
		vector := embeddings.Films[f.id]
		films = append(films, filmRow{f.id, f.title, f.genres, f.ratings, vector})
		if vector != nil {
			vectors = append(vectors, vectorRow{f.id, vector})
		}
		if f.blocked() {
			rules = append(rules, ruleRow{"no-genre-" + f.id, "2024-01-01T00:00:00Z", "block", f.id})
		}
	}
	return errors.Join(
		parquet.WriteFile(filepath.Join(dir, "users.parquet"), users),
		parquet.WriteFile(filepath.Join(dir, "movies.parquet"), films),
		parquet.WriteFile(filepath.Join(dir, "embeddings.parquet"), vectors),
		parquet.WriteFile(filepath.Join(dir, "rules.parquet"), rules),
	)
}

// likedGenres returns the commonest genres of the films that a user has rated well.
func (d *Data) likedGenres(u user) []string {
	counts := map[string]int{}
	for _, r := range u.past {
		if r.stars >= likedStars {
			for _, genre := range d.films[r.film].genres {
				counts[genre]++
			}
		}
	}
	genres := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	return genres[:min(len(genres), maxLiked)]
}

// FirstUser returns the id of a user.
func (d *Data) FirstUser() string { return d.users[0].id }
