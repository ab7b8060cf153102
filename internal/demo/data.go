package demo

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"
)

const configText = `site: %s
connections: local

pipelines:
  users:
    kind: features
    source: {file: lake/users/dt=*}
    key: user_id
    columns: {liked_genres: list<string>}
    covers: {partition: dt, through: end_of_day, zone: UTC}
    freshness: 4d
    confirm: {url: %q}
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
