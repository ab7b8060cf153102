package recommend

import (
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"feeder/internal/localstack/stacktest"
	"feeder/test/e2e"
)

// The demo publishes through all five kinds, asks for every user's page over HTTP, and fails on any answer
// that is not on step normal. The tests of internal/cli/demo/movielens hold its split and its counting.
func TestMovieLensRecommendationsBeatThePopularityList(t *testing.T) {
	data := stacktest.Shared(t, "movielens")
	output := e2e.NewProject(t, e2e.FromFile).Alone("demo", "--movielens", data)
	hits := func(of string) int {
		match := regexp.MustCompile(`hit rate@10 of ` + of + ` .*\((\d+) of 610 users\)`).FindStringSubmatch(output)
		if match == nil {
			t.Fatalf("no hit rate of %s in:\n%s", of, output)
		}
		t.Log(match[0])
		n, err := strconv.Atoi(match[1])
		e2e.Must(t, err)
		return n
	}
	served, popular := hits("/v1/recommend"), hits("the popularity list")
	// A narrow lead could be chance.
	e2e.Equal(t, "the funnel has half as many hits again as the list, which has some", 2*served > 3*popular && popular > 0, true)
	e2e.Contains(t, output, "GroupLens", "movie-vectors, popular", "Forrest Gump (1994)", ": blocked, in the filter stage")
}

func TestDemoRefusesAFolderThatIsNotMovieLens(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	e2e.Contains(t, p.Feeder(2, "demo", "--movielens", p.Dir), filepath.Join(p.Dir, "movies.csv"), "ml-latest-small")
}
