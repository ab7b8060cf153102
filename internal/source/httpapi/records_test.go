package httpapi

import (
	"fmt"
	"strings"
	"testing"

	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/spec"
)

func TestTypesAreCarriedFromPageToPage(t *testing.T) {
	bothWays(t, "inferred", func(t *testing.T, stepwise bool) {
		t.Helper()
		got := read(t, serve(t, byToken, script(
			`{"data":[{"n":1,"id":9007199254740993,"big":9007199254740993,"at":"2026-03-01T10:00:00Z","l":[]}],"meta":{"next":1}}`,
			`{"data":[{"id":7.0,"n":0.5,"l":[1],"o":{"a": 1}}],"meta":{"next":2}}`,
			`{"data":[{"id":"x","n":2,"at":3},{}]}`,
		)), byID, stepwise)
		got.hasRows(t,
			`1 {"id":"9007199254740993","n":1,"big":9007199254740993,"at":"2026-03-01T10:00:00Z","l":[]}`,
			`2 {"id":"7","n":0.5,"big":null,"at":null,"l":[1],"o":"{\"a\": 1}"}`,
			`3 {"id":"x","n":2,"big":null,"at":"3","l":null,"o":null}`,
			`4 {"id":null,"n":null,"big":null,"at":null,"l":null,"o":null}`,
		)
		equal(t, fmt.Sprint(got.last.Schema), "[{id string} {n float} {big int64} {at string} {l list<int64>} {o string}]")
		equal(t, strings.HasSuffix(got.last.Locate(4), "/v1/movies record 4 (page 3)"), true)
	})
}

func TestTagsComeInAnyForm(t *testing.T) {
	want := source.Want{Key: []string{"id"}, Select: []string{"tags"}, Declared: map[string]record.Type{"tags": record.ListOf(record.String)}}
	f := serve(t, spec.HTTP{}, script(`[{"id":1,"tags":["a",2],"x":1},{"id":2,"tags":"a|b"},{"id":3,"tags":"a"},{"id":4,"tags":1984},{"id":5,"tags":true},{"id":6}]`))
	read(t, f, source.Query{Want: want}, false).hasRows(t,
		`1 {"id":"1","tags":["a","2"]}`, `2 {"id":"2","tags":["a","b"]}`, `3 {"id":"3","tags":["a"]}`,
		`4 {"id":"4","tags":["1984"]}`, `5 {"id":"5","tags":["true"]}`, `6 {"id":"6","tags":null}`)
}

func TestBadRecordsAreRejectedWithTheirKeys(t *testing.T) {
	want := source.Want{Key: []string{"id"}, Declared: map[string]record.Type{"age": record.Int64}, Held: map[string]record.Type{"zip": record.Int64}}
	got := read(t, serve(t, spec.HTTP{}, script(
		`[{"age":"n/a","id":1},{"id":2,"zip":"007"},null,{"id":[4]},{"id":5,"id":6},{"id":6,"s":"`+"\xff"+`"},{"id":7,"age":"31","zip":"12"}]`,
	)), source.Query{Want: want}, false)
	got.hasRows(t, `7 {"id":"7","age":31,"zip":12,"s":null}`)
	var rejects []string
	for _, r := range got.rejects {
		rejects = append(rejects, fmt.Sprintf("%d %v %.30s", r.Position, r.Key, r.Reason))
	}
	equal(t, rejects, []string{
		`1 [1] age "n/a" is not an integer`, `2 [2] zip "007" would lose its spell`, "3 [] not a JSON object",
		"4 [] id is an array or an object, w", "5 [] id is given twice", "6 [6] s is not valid UTF-8",
	})
	equal(t, got.rejects[0].Record, `{"age":"n/a","id":1}`)
}
