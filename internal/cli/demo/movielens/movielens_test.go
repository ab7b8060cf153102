package movielens_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"feeder/internal/cli/demo/movielens"
	"feeder/internal/fault"
)

const moviesHeader, ratingsHeader = "movieId,title,genres\n", "userId,movieId,rating,timestamp\n"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// folder leaves out a file that has no text.
func folder(t *testing.T, movies, ratings string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{"movies.csv": movies, "ratings.csv": ratings} {
		if text != "" {
			must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		}
	}
	return dir
}

// dataOf has the films 1 to 99, of which 99 has no genre. User n+1 rates the films of histories[n] in turn,
// and the file lists them latest first.
func dataOf(t *testing.T, histories ...[]int) *movielens.Data {
	t.Helper()
	movies, ratings := []byte(moviesHeader+"99,Untitled,(no genres listed)\n"), []byte(ratingsHeader)
	for id := 1; id < 99; id++ {
		movies = fmt.Appendf(movies, "%d,\"Film, The (%[1]d)\",Drama|G%d\n", id, id/10)
	}
	for user, films := range histories {
		for at, film := range slices.Backward(films) {
			ratings = fmt.Appendf(ratings, "%d,%d,4.5,%d\n", user+1, film, at)
		}
	}
	d, err := movielens.Read(folder(t, string(movies), string(ratings)))
	must(t, err)
	return d
}

// span returns n films, from first on.
func span(first, n int) (films []int) {
	for i := range n {
		films = append(films, first+i)
	}
	return films
}

func TestOnlyRatingsThatAreNotHeldOutReachTheFiles(t *testing.T) {
	written := func(past, future int) (all []byte) {
		var histories [][]int
		for user := range 8 {
			histories = append(histories, slices.Concat(span(1+user, 10), []int{past}, span(future, movielens.HeldOut)))
		}
		dir := t.TempDir()
		must(t, dataOf(t, histories...).Write(dir))
		files, err := os.ReadDir(dir)
		must(t, err)
		for _, file := range files {
			content, err := os.ReadFile(filepath.Join(dir, file.Name()))
			must(t, err)
			all = append(all, content...)
		}
		return all
	}
	base := written(30, 40)
	if !bytes.Equal(base, written(30, 60)) {
		t.Error("the files depend on the ratings that are held out, or on chance")
	}
	if bytes.Equal(base, written(31, 40)) {
		t.Error("the files do not depend on the last rating that is not held out")
	}
}

func TestVectorsTellTastesApart(t *testing.T) {
	var histories [][]int
	for user := range 12 {
		histories = append(histories, slices.Concat(span(1+20*(user%2), 10), span(90, movielens.HeldOut)))
	}
	// User 13 has seen three films of the first taste.
	e := dataOf(t, append(histories, span(1, 3))...).Factorise()
	score := func(film string) (sum float32) {
		for i, x := range e.Films[film] {
			sum += x * e.Users["13"][i]
		}
		return sum
	}
	if len(e.Films) != 20 || !(score("1") > 0.1) || !(max(score("21"), -score("21")) < 1e-5) {
		t.Errorf("%d films have vectors; one of the user's taste scores %v, and one of the other %v", len(e.Films), score("1"), score("21"))
	}
}

func TestScoreCountsUsersAndIsFairToTheList(t *testing.T) {
	// The most rated are 99, which is blocked, and 10 to 19. Then come 20 to 29.
	d := dataOf(t,
		slices.Concat([]int{99}, span(10, 10), []int{29}, span(50, 4)), // a hit for the list only without what is seen and blocked
		slices.Concat([]int{99}, span(10, 20), span(90, 5)),
		slices.Concat([]int{99, 70}, []int{19}, span(60, 4)), // a hit for the list only without what is blocked
		span(10, movielens.HeldOut),                          // too few to be scored
	)
	score := func(pages map[string][]string, err error) (movielens.Score, error) {
		return d.Score(t.Context(), func(_ context.Context, user string) ([]string, error) { return pages[user], err })
	}
	got, err := score(map[string][]string{"1": {"90"}, "2": {"90", "91"}}, nil)
	if want := (movielens.Score{Users: 3, Hits: 1, PopularHits: 2}); err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	if _, err := score(map[string][]string{"2": {"10"}}, nil); err == nil {
		t.Error("a page with a film that was seen is counted")
	}
	if _, err := score(map[string][]string{"2": strings.Fields("30 31 32 33 34 35 36 37 38 39 90")}, nil); err == nil {
		t.Error("a page of eleven is counted")
	}
	degraded := errors.New("degraded")
	if _, err := score(nil, degraded); !errors.Is(err, degraded) {
		t.Errorf("a failed request gives %v", err)
	}
}

func TestAWrongFolderSaysWhatIsWrong(t *testing.T) {
	const movies = moviesHeader + "1,Up,Comedy\n"
	for want, dir := range map[string]string{
		"movies.csv: no such file":  folder(t, "", ""),
		"ratings.csv: no such file": folder(t, movies, ""),
		"not a directory":           filepath.Join(folder(t, movies, ""), "movies.csv"),
		"movies.csv does not start with the line movieId,title,genres": folder(t, "1::Up::Comedy\n", ""),
		`movies.csv line 3: movieId "1" is empty or repeated`:          folder(t, movies+"1,Up,Comedy\n", ""),
		"ratings.csv: record on line 2: wrong number of fields":        folder(t, movies, ratingsHeader+"1,1\n"),
		`ratings.csv line 2: userId "x"`:                               folder(t, movies, ratingsHeader+"x,1,4,0\n"),
		`ratings.csv line 2: movieId "2" is not in movies.csv`:         folder(t, movies, ratingsHeader+"1,2,4,0\n"),
		`ratings.csv line 2: rating "good"`:                            folder(t, movies, ratingsHeader+"1,1,good,0\n"),
		`ratings.csv line 2: timestamp "today"`:                        folder(t, movies, ratingsHeader+"1,1,4,today\n"),
		"no user has more than 5 ratings":                              folder(t, movies, ratingsHeader+"1,1,4,0\n"),
	} {
		if _, err := movielens.Read(dir); fault.KindOf(err) != fault.Config || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
