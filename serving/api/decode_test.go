package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"feeder/serving/api"
)

func listOf(n int) string { return "[" + strings.Repeat("7,", n-1) + "7]" }

func TestDecodeKeepsEveryDigitAndFillsInDefaults(t *testing.T) {
	for body, want := range map[string]api.Request{
		` {} `: {},
		`{"user":null,"count":null,"page":null,"scene":null,"segment":null,"filters":null,"exclude":null,"explain":null,"why_not":null}`: {},
		`{"user":18446744073709551617,"scene":""}`:     {User: "18446744073709551617"},
		`{"\u0075ser":["a:b",-7],"count":500.0}`:       {User: `a\:b:-7`, Count: 500},
		`{"user":["a:b"],"segment":25,"explain":true}`: {User: "a:b", Segment: "25", Explain: true},
		`{"user":"\ud83c\udf83 \"*","count":1,"page":"p","scene":"s","exclude":["007",9007199254740993],"why_not":[1],"filters":{"a":{"gt":1}}}`: {
			User: `🎃 "*`, Count: 1, Page: "p", Scene: "s", Exclude: []string{"007", "9007199254740993"}, WhyNot: []string{"1"},
			Filters: api.Filters{"a": json.RawMessage(`{"gt":1}`)},
		},
	} {
		if want.Count == 0 {
			want.Count = 20
		}
		if want.Scene == "" {
			want.Scene = "default"
		}
		// A hop between roles encodes the request again.
		again, err := json.Marshal(want)
		if err != nil {
			t.Fatal(err)
		}
		for _, body := range []string{body, string(again)} {
			if got, p := api.Decode([]byte(body)); p != nil || !cmp.Equal(got, want) {
				t.Errorf("%s: %v\n%s", body, p, cmp.Diff(want, got))
			}
		}
	}
	atTheLimits := fmt.Sprintf(`{"user":%q,"exclude":%s,"why_not":%s,"filters":{"a":%s}}`, strings.Repeat("u", 1024), listOf(2000), listOf(100), listOf(1000))
	if _, p := api.Decode([]byte(atTheLimits)); p != nil {
		t.Errorf("at the limits: %v", p)
	}
}

func TestEveryRefusalNamesItsField(t *testing.T) {
	long, columns := `"`+strings.Repeat("x", 1025)+`"`, ""
	for i := range api.MaxFilters {
		columns += fmt.Sprintf(`"c%d":1,`, i)
	}
	for _, c := range [][2]string{
		{``, `body: is empty`},
		{`{"user":`, `body: ends in the middle`},
		{`{user:1}`, `body: is not JSON at byte 2`},
		{`{} {}`, `body: has more data after the JSON value that ends at byte 2`},
		{`null`, `body: must be a JSON object, not null`},
		{strings.Repeat("[", 100_000), `body: is not JSON`},
		{`{"User":1}`, `User: is not a field of a request; the fields are user, count, page, scene, segment, filters, exclude, explain, why_not`},
		{`{` + long + `:1}`, `xxx`},
		{"{\"us\xffer\":1}", `us?er: the name is not valid UTF-8`},
		{`{"user":1,"\u0075ser":2}`, `user: is given twice`},
		{`{"user":1.5}`, `user: must be a string or an integer, not 1.5`},
		{`{"user":{}}`, `user: must be a string or an integer, not {}`},
		{`{"user":[]}`, `user: has no key parts`},
		{`{"user":["a",null]}`, `user[1]: is empty`},
		{`{"user":` + listOf(17) + `}`, `user: has more than 16`},
		{`{"user":` + long + `}`, `user: has 1025 bytes, and the most is 1024`},
		{`{"user":["` + strings.Repeat(":", 600) + `","a"]}`, `user: has 1202 bytes`},
		{"{\"user\":\"\xff\"}", `user: is not valid UTF-8`},
		{`{"user":"\ud83c"}`, `user: is not valid UTF-8`},
		{`{"count":0}`, `count: must be an integer from 1 to 500, not 0`},
		{`{"count":501}`, `count: must be`},
		{`{"count":1e999}`, `count: must be`},
		{`{"count":2.5}`, `count: must be`},
		{`{"count":"20"}`, `count: must be an integer from 1 to 500, not "20"`},
		{`{"page":2}`, `page: must be a string, not 2`},
		{`{"page":"` + strings.Repeat("A", 4097) + `"}`, `page: has 4097 bytes`},
		{`{"scene":` + long + `}`, `scene: has 1025 bytes`},
		{`{"segment":true}`, `segment: must be`},
		{`{"explain":"yes"}`, `explain: must be true or false`},
		{`{"exclude":"7"}`, `exclude: must be a list`},
		{`{"exclude":[1,[2]]}`, `exclude[1]: must be a string or an integer`},
		{`{"exclude":[` + long + `]}`, `exclude[0]: has 1025 bytes`},
		{`{"exclude":` + listOf(2001) + `}`, `exclude: has more than 2000`},
		{`{"why_not":` + listOf(101) + `}`, `why_not: has more than 100`},
		{`{"filters":[]}`, `filters: must be an object`},
		{`{"filters":{` + columns + `"z":1}}`, `filters: has more than 20 columns`},
		{`{"filters":{"a":` + listOf(1001) + `}}`, `filters.a: has more than 1000 values`},
		{`{"filters":{"a":` + listOf(600) + `,"b":{"not_in":` + listOf(401) + `}}}`, `filters: has more than 1000 values`},
		{`{"filters":{"a":1,"a":2}}`, `filters.a: is given twice`},
		{`{"filters":{"a":{"gt":1,"gt":2}}}`, `filters.a.gt: is given twice`},
		{`{"filters":{"a":{"like":1}}}`, `filters.a.like: is not a comparison; the comparisons are in, not_in, gt, gte, lt, lte`},
		{`{"filters":{"a":{}}}`, `filters.a: has no comparison`},
		{`{"filters":{"a":null}}`, `filters.a: must be a string, a number, true or false, not null`},
		{`{"filters":{"a":{"in":[[1]]}}}`, `filters.a.in: must be`},
		{`{"filters":{"a":{"gt":[1]}}}`, `filters.a.gt: must be`},
		{`{"filters":{"a":` + long + `}}`, `filters.a: has 1025 bytes`},
		{"{\"filters\":{\"a\":[\"\xc3\"]}}", `filters.a: is not valid UTF-8`},
	} {
		_, p := api.Decode([]byte(c[0]))
		if p == nil || p.Status != http.StatusBadRequest || !strings.HasPrefix(p.Message, c[1]) || len(p.Message) > 250 {
			t.Errorf("%.80s: %v, want a short 400 that starts with: %s", c[0], p, c[1])
		}
	}
}
