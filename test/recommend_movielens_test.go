package test

import (
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"feeder/internal/localstack/stacktest"
)

// The demo publishes through all five kinds, asks for every user's page over HTTP, and fails on any answer
// that is not on step normal. The tests of internal/cli/demo/movielens hold its split and its counting.
func TestMovieLensRecommendationsBeatThePopularityList(t *testing.T) {
	data := stacktest.Shared(t, "movielens")
	output := newProject(t, fromFile).alone("demo", "--movielens", data)
	hits := func(of string) int {
		match := regexp.MustCompile(`hit rate@10 of ` + of + ` .*\((\d+) of 610 users\)`).FindStringSubmatch(output)
		if match == nil {
			t.Fatalf("no hit rate of %s in:\n%s", of, output)
		}
		t.Log(match[0])
		n, err := strconv.Atoi(match[1])
		must(t, err)
		return n
	}
	served, popular := hits("/v1/recommend"), hits("the popularity list")
	// A narrow lead could be chance.
	equal(t, "the funnel has half as many hits again as the list, which has some", 2*served > 3*popular && popular > 0, true)
	contains(t, output, "GroupLens", "movie-vectors, popular", "Forrest Gump (1994)", ": blocked, in the filter stage")
}

func TestDemoRefusesAFolderThatIsNotMovieLens(t *testing.T) {
	p := newProject(t, fromFile)
	contains(t, p.feeder(2, "demo", "--movielens", p.dir), filepath.Join(p.dir, "movies.csv"), "ml-latest-small")
}
