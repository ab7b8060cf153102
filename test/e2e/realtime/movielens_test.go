package realtime

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"feeder/internal/kafka"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/test/e2e"
)

type filmRating struct {
	user, film string
	at         time.Time
}

func ratingsInOrder(t *testing.T) []filmRating {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(stacktest.Shared(t, "movielens"), "ratings.csv"))
	e2e.Must(t, err)
	rows, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	e2e.Must(t, err)
	var ratings []filmRating
	for _, row := range rows[1:] {
		seconds, err := strconv.ParseInt(row[3], 10, 64)
		e2e.Must(t, err)
		ratings = append(ratings, filmRating{row[0], row[1], time.Unix(seconds, 0).UTC()})
	}
	slices.SortFunc(ratings, func(a, b filmRating) int { return cmp.Compare(a.at.Unix(), b.at.Unix()) })
	return ratings
}

// countsBefore has every film, with its number of ratings before a year.
func countsBefore(ratings []filmRating, year int) map[string]int {
	counts := map[string]int{}
	for _, r := range ratings {
		counts[r.film] += 0
		if r.at.Year() < year {
			counts[r.film]++
		}
	}
	return counts
}

func TestMovieLensCountsAreExactAcrossASwitchARebalanceAndAKill(t *testing.T) {
	ratings := ratingsInOrder(t)
	p := e2e.NewProject(t, e2e.FromLake)
	top := p.NewTopic(4)
	p.Configure(e2e.FromLake + "realtime: {source: {kafka: " + top.Name + "}, time: timestamp, id: userId, fields: {id: movieId}, sum: ratings}")
	publish := func(year int) {
		var text strings.Builder
		for film, count := range countsBefore(ratings, year) {
			fmt.Fprintf(&text, "%s,%d\n", film, count)
		}
		p.Baseline(fmt.Sprint(year-1, "-12-31"), "id,ratings\n"+text.String())
	}
	// replay sends the ratings of some years, keyed by user so that workers share each film, and every 20th twice.
	replay := func(from, until int) {
		var records []kafka.Record
		for i, r := range ratings {
			if r.at.Year() < from || r.at.Year() >= until {
				continue
			}
			value := fmt.Appendf(nil, `{"userId":%s,"movieId":%s,"timestamp":%d,"ratings":1}`, r.user, r.film, r.at.Unix())
			records = append(records, kafka.Record{Key: []byte(r.user), Value: value, Time: r.at})
			if i%20 == 0 {
				records = append(records, records[len(records)-1])
			}
		}
		top.Produce(records...)
	}
	want := countsBefore(ratings, 2100)
	exact := func() {
		t.Helper()
		got := map[string]int{}
		for _, line := range e2e.Report[struct {
			Key   string
			Value struct{ Ratings int }
		}](p, append([]string{"get", p.Name}, slices.Collect(maps.Keys(want))...)...) {
			got[line.Key] = line.Value.Ratings
		}
		e2e.Equal(t, "the count of every film", got, want)
	}

	first, _ := p.Worker()
	replay(0, 2004)
	publish(2000)
	top.AwaitReaders(p, 1)
	// The second baseline goes live two years after its cut, while those years are being read.
	replay(2004, 2008)
	publish(2006)
	replay(2008, 2012)
	p.Worker()
	replay(2012, 2016)
	top.AwaitReaders(p, 2)
	read := p.CaughtUp().Totals.Read
	replay(2016, 2018)
	testwait.Until(t, "both workers are busy", func() bool { return p.Status().Stream.Totals.Read > read })
	e2e.Must(t, first.Kill())
	replay(2018, 2100)

	s := p.CaughtUp()
	e2e.Equal(t, "dead letters", s.Totals.DeadLettered, 0)
	e2e.Equal(t, "the watermark", s.Watermark, ratings[len(ratings)-1].at)
	exact()
	p.Do(0, "rollback")
	exact()
}
