package compat

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"

	"feeder/internal/localstack/testwait"
	"feeder/test/program"
)

func read[T any](s site, name string) (content T) {
	s.t.Helper()
	text, err := os.ReadFile(filepath.Join(s.release, name))
	must(s.t, err)
	must(s.t, json.Unmarshal(text, &content))
	return content
}

// save writes a list with an element on each line.
func save[T any](s site, name string, list []T) {
	s.t.Helper()
	text := []byte("[")
	for _, element := range list {
		line, err := json.Marshal(element)
		must(s.t, err)
		text = fmt.Appendf(text, "\n%s,", line)
	}
	must(s.t, os.WriteFile(filepath.Join(s.release, name), append(text[:len(text)-1], "\n]\n"...), 0o600))
}

func (s site) restore() {
	uuids := s.restoreIndices(read[[]index](s, "elasticsearch.json"))
	s.restoreRedis(read[[]entry](s, "redis.json"), uuids)
	s.restoreCollections(read[[]collection](s, "milvus.json"))
	must(s.t, os.CopyFS(filepath.Join(s.dir, "state"), os.DirFS(filepath.Join(s.release, "state"))))
}

// TestRecord leaves users with a version on standby, one live and one held, each with a dead letter.
func TestRecord(t *testing.T) {
	if *record == "" {
		t.Skip("adds a release: -run TestRecord -record FOLDER")
	}
	s := newSite(t, filepath.Join("testdata", *record))
	markers, _ := filepath.Glob(filepath.Join(s.dir, "users", "*", "_SUCCESS"))
	for _, marker := range markers {
		must(t, os.Remove(marker))
	}
	for i, code := range []int{0, 0, 3} {
		must(t, os.WriteFile(markers[i], nil, 0o600))
		s.feeder(code, "run users --worker")
	}
	for _, name := range []string{"movie-tags", "movie-vectors", "popular", "editorial"} {
		s.feeder(0, "run "+name+" --worker")
	}
	url, stopServer := s.listen(program.Serve)
	_, stopPumpkin := s.listen(program.Pumpkin, "--upstream", url)

	first := exchange{Path: "/v1/recommend", Request: []byte(`{"user":"1","count":3}`)}
	exchanges := []exchange{
		{Command: "get users 1 9007199254740993 3"}, {Command: "versions users"}, {Command: "dlq list users"},
		{Command: "get movie-tags 101 999"}, {Command: "cursor show movie-tags"}, {Command: "get movie-vectors 101"}, {Command: "versions movie-vectors"},
		{Command: "get popular all"}, {Command: "get editorial licence-ended film-of-the-week"},
		{Path: "/v1/features", Request: []byte(`{"pipeline":"users","keys":["1",9007199254740993,"3"]}`)},
		{Path: "/get-online-features", Request: []byte(`{"features":["users:age","users:clicks"],"entities":{"user_id":[1,3]}}`)},
		first,
		{Path: "/v1/recommend", Request: fmt.Appendf(nil, `{"user":"1","count":3,"page":%s}`, gjson.GetBytes(s.ask(url, first), "next_page").Raw)},
	}
	for i, e := range exchanges {
		exchanges[i].Answer = s.ask(url, e)
	}
	testwait.Until(s.t, "the pumpkin has saved its lists", func() bool {
		_, err := os.Stat(filepath.Join(s.dir, "state", "pumpkin-compat.lists"))
		return err == nil
	})
	stopPumpkin()
	stopServer()
	save(s, "exchanges.json", exchanges)
	save(s, "redis.json", s.dumpRedis())
	save(s, "elasticsearch.json", s.dumpIndices())
	save(s, "milvus.json", s.dumpCollections())
	must(t, os.CopyFS(filepath.Join(s.release, "state"), os.DirFS(filepath.Join(s.dir, "state"))))
}
