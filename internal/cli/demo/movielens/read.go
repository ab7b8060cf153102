// Package movielens does the offline jobs of a recommender on a copy of MovieLens, and scores recommendations
// against ratings that those jobs never saw.
package movielens

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"feeder/internal/fault"
)

// Credit is the acknowledgement that the data set's licence asks for.
const Credit = "MovieLens is by GroupLens Research at the University of Minnesota, under the licence in its README.txt. " +
	"See F. M. Harper and J. A. Konstan, 2015, https://doi.org/10.1145/2827872"

const (
	// HeldOut is how many of each user's latest ratings are kept from the jobs.
	HeldOut  = 5
	noGenres = "(no genres listed)"
)

// Data is a copy of the data set, split in time for each user.
type Data struct {
	films []film
	users []user
}

type film struct {
	id, title string
	genres    []string
	// ratings leaves out those that are held out.
	ratings int64
}

// A user's ratings are in the order of time. Only scoring may read future.
type user struct {
	id           string
	past, future []rating
}

type rating struct {
	// film is a place in Data.films.
	film  int
	stars float64
	at    int64
}

// Read reads movies.csv and ratings.csv in dir. Every error is of the kind fault.Config.
func Read(dir string) (*Data, error) {
	d, err := read(dir)
	if err != nil {
		return nil, fault.Config.Errorf("%w (give the unpacked folder of ml-latest-small, from https://grouplens.org/datasets/movielens/)", err)
	}
	return d, nil
}

func read(dir string) (*Data, error) {
	d, places := &Data{}, map[string]int{}
	err := eachRow(filepath.Join(dir, "movies.csv"), "movieId,title,genres", func(row []string) error {
		if _, repeated := places[row[0]]; repeated || row[0] == "" {
			return fmt.Errorf("movieId %q is empty or repeated", row[0])
		}
		genres := slices.DeleteFunc(strings.Split(row[2], "|"), func(genre string) bool { return genre == noGenres || genre == "" })
		places[row[0]], d.films = len(d.films), append(d.films, film{id: row[0], title: row[1], genres: genres})
		return nil
	})
	if err != nil {
		return nil, err
	}

	path, byUser := filepath.Join(dir, "ratings.csv"), map[uint64][]rating{}
	err = eachRow(path, "userId,movieId,rating,timestamp", func(row []string) error {
		id, badID := strconv.ParseUint(row[0], 10, 64)
		place, known := places[row[1]]
		stars, badStars := strconv.ParseFloat(row[2], 64)
		at, badTime := strconv.ParseInt(row[3], 10, 64)
		switch {
		case badID != nil:
			return fmt.Errorf("userId %q is not a whole number", row[0])
		case !known:
			return fmt.Errorf("movieId %q is not in movies.csv", row[1])
		case badStars != nil:
			return fmt.Errorf("rating %q is not a number", row[2])
		case badTime != nil:
			return fmt.Errorf("timestamp %q is not a whole number", row[3])
		}
		byUser[id] = append(byUser[id], rating{place, stars, at})
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, id := range slices.Sorted(maps.Keys(byUser)) {
		d.add(strconv.FormatUint(id, 10), byUser[id])
	}
	if !slices.ContainsFunc(d.users, func(u user) bool { return len(u.future) > 0 }) {
		return nil, fmt.Errorf("%s: no user has more than %d ratings, so none can be held out", path, HeldOut)
	}
	return d, nil
}

// add splits a user's ratings. One who has too few keeps them all, and is not scored.
func (d *Data) add(id string, ratings []rating) {
	// Many ratings share a second. The file has those by film id, which would hold out the newer films.
	lot := func(r rating) uint64 { return xxh3.HashString(id + ":" + d.films[r.film].id) }
	slices.SortFunc(ratings, func(a, b rating) int {
		if a.at == b.at {
			return cmp.Compare(lot(a), lot(b))
		}
		return cmp.Compare(a.at, b.at)
	})
	u := user{id: id, past: ratings}
	if cut := len(ratings) - HeldOut; cut > 0 {
		u.past, u.future = ratings[:cut], ratings[cut:]
	}
	for _, r := range u.past {
		d.films[r.film].ratings++
	}
	d.users = append(d.users, u)
}

func eachRow(path, header string, take func(row []string) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	rows := csv.NewReader(file)
	if row, err := rows.Read(); err != nil || strings.TrimPrefix(strings.Join(row, ","), "\ufeff") != header {
		return fmt.Errorf("%s does not start with the line %s", path, header)
	}
	for {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if err := take(row); err != nil {
			line, _ := rows.FieldPos(0)
			return fmt.Errorf("%s line %d: %w", path, line, err)
		}
	}
}

// String says how large the data set is.
func (d *Data) String() string {
	ratings := 0
	for _, u := range d.users {
		ratings += len(u.past) + len(u.future)
	}
	return fmt.Sprintf("%d ratings of %d films by %d users", ratings, len(d.films), len(d.users))
}
