package httpapi

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"

	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/spec"
)

func number(r *http.Request, name string) int {
	n, _ := strconv.Atoi(r.URL.Query().Get(name))
	return n
}

func TestEveryKindOfPagingReadsAllRecords(t *testing.T) {
	onward := func(n int, format string) string {
		if n == 2 {
			return "null"
		}
		return fmt.Sprintf(format, n+1)
	}
	for name, c := range map[string]struct {
		spec    spec.HTTP
		handler http.HandlerFunc
	}{
		"token": {byToken, func(w http.ResponseWriter, r *http.Request) {
			n := number(r, "cursor")
			fmt.Fprintf(w, `{"data":[{"id":%d}],"meta":{"next":%s}}`, n, onward(n, "%d"))
		}},
		"relative link under a dotted key": {spec.HTTP{Items: "value", Paging: spec.Paging{Next: "@odata.nextLink"}}, func(w http.ResponseWriter, r *http.Request) {
			n := number(r, "p")
			fmt.Fprintf(w, `{"value":[{"id":%d}],"@odata.nextLink":%s}`, n, onward(n, `"more?p=%d"`))
		}},
		"Link header": {spec.HTTP{}, func(w http.ResponseWriter, r *http.Request) {
			n := number(r, "p")
			w.Header().Add("Link", `<?p=0>; title="a, b"; rel=first`)
			if n < 2 {
				w.Header().Add("Link", fmt.Sprintf(`<?p=9>; rel="last", <http://%s/x?f=a,b&p=%d>; REL="alternate next"`, r.Host, n+1))
			}
			fmt.Fprintf(w, `[{"id":%d}]`, n)
		}},
		"offset with a capped page size": {byCount, func(w http.ResponseWriter, r *http.Request) {
			if number(r, "limit") == 500 {
				fmt.Fprint(w, map[int]string{0: `{"data":[{"id":0},{"id":1}]}`, 1: `{"data":[{"id":1},{"id":2}]}`, 2: `{"data":[{"id":2}]}`, 3: `{"data":[]}`}[number(r, "offset")])
			}
		}},
	} {
		bothWays(t, name, func(t *testing.T, stepwise bool) {
			t.Helper()
			read(t, serve(t, c.spec, c.handler), byID, stepwise).hasRows(t, `1 {"id":"0"}`, `2 {"id":"1"}`, `3 {"id":"2"}`)
		})
	}
}

func TestPagesThatEndAScan(t *testing.T) {
	const first = `{"data":[{"id":1,"next":"x"}],"meta":{"next":"a"}}`
	for name, rest := range map[string][]string{
		"no token":            {`{"data":[]}`},
		"null records":        {`{"data":null,"meta":{"next":""},"errors":[]}`},
		"a token for tailing": {`{"data":[],"meta":{"next":"a"},"has_more":false}`},
		"after an empty page": {`{"data":[],"meta":{"next":"b"}}`, `{"data":[],"meta":{"next":false}}`},
	} {
		t.Run(name, func(t *testing.T) {
			got := read(t, serve(t, byToken, script(append([]string{first}, rest...)...)), byID, false)
			got.hasRows(t, `1 {"id":"1","next":"x"}`)
			equal(t, got.pages, 1+len(rest))
		})
	}
	whole := `{"data":[{"id":1,"has_more":true}],"next":null,"links":{"next":{"href":null}},"total":1,"next_update":"soon"}`
	read(t, serve(t, unpaged, script(whole)), byID, false).hasRows(t, `1 {"id":"1","has_more":true}`)
}

func TestAFailedReadIsNeverAnEmptyOne(t *testing.T) {
	for _, c := range []struct {
		spec spec.HTTP
		body string
		kind fault.Kind
		says string
	}{
		{unpaged, `{"results":[]}`, fault.BadInput, `page 1: "data" is missing`},
		{unpaged, `{"data":{}}`, fault.BadInput, "is an object"},
		{spec.HTTP{}, `{"data":[]}`, fault.BadInput, "set `items:`"},
		{unpaged, `<html>Sign in</html>`, fault.BadInput, "HTML"},
		{unpaged, `{"data":[]} {"data":[]}`, fault.BadInput, "more text"},
		{unpaged, `{"data":[NaN]}`, fault.BadInput, "not valid JSON"},
		{unpaged, `{"data":[],"errors":[{"message":"shard down"}]}`, fault.BadInput, "shard down"},
		{unpaged, `{"data":null,"ok":false}`, fault.BadInput, "reports a failure"},
		{unpaged, `{"data":[{"id":1}`, "", "cut short"},
		{unpaged, ``, "", "empty"},
		{byToken, `{"data":null,"meta":{"next":"a"}}`, fault.BadInput, "null"},
		{byToken, `{"data":[],"meta":{"next":{"a":1}}}`, fault.BadInput, "is an object"},
		{byToken, `{"data":[],"meta":{"next":null},"has_more":true}`, fault.BadInput, "no way to reach"},
		{byCount, `{"data":null,"has_more":true}`, fault.BadInput, "no way to reach"},
		{byToken, `{"data":[],"meta":{"next_cursor":"a"}}`, fault.Config, `no "meta.next"`},
		{unpaged, `{"data":[],"nextPageToken":"a"}`, fault.Config, "set `paging:`"},
		{unpaged, `{"data":[],"page":{"has_more":true}}`, fault.Config, "page.has_more"},
		{unpaged, `{"data":[],"_links":{"next":{"href":"/2"}}}`, fault.Config, "_links.next"},
		{unpaged, `{"data":[],"links":[{"rel":"next"}]}`, fault.Config, "set `paging:`"},
		{unpaged, `{"data":[{"id":1}],"total":2}`, fault.Config, "total"},
		{unpaged, `{"data":[{"id":1}],"cursor":"a"}`, fault.Config, "cursor"},
	} {
		t.Run(c.body, func(t *testing.T) {
			got := read(t, serve(t, c.spec, script(c.body)), byID, false)
			fails(t, got.err, c.kind, c.says)
			equal(t, got.pages, 0)
		})
	}
}

func TestASourceThatNeverEndsFails(t *testing.T) {
	for name, c := range map[string]struct {
		spec spec.HTTP
		// page gives the nth answer's record, or -1 for none, and its token.
		page func(n int) (id, token int)
	}{
		"same token":             {byToken, func(n int) (int, int) { return n, 1 }},
		"same link":              {byLink, func(n int) (int, int) { return n, 1 }},
		"long cycle of tokens":   {byToken, func(n int) (int, int) { return n, min(n, 50+n%37) }},
		"fresh tokens":           {byToken, func(n int) (int, int) { return 1, n }},
		"ignored offset":         {byCount, func(int) (int, int) { return 1, 0 }},
		"long cycle of records":  {byToken, func(n int) (int, int) { return n % 37, n }},
		"empty pages":            {byToken, func(n int) (int, int) { return -1, n }},
		"empty and same by turn": {byToken, func(n int) (int, int) { return n%2 - 1, n }},
	} {
		bothWays(t, name, func(t *testing.T, stepwise bool) {
			t.Helper()
			n := 0
			f := serve(t, c.spec, func(w http.ResponseWriter, _ *http.Request) {
				n++
				id, token := c.page(n)
				item := ""
				if id >= 0 {
					item = fmt.Sprintf(`{"id":%d}`, id)
				}
				fmt.Fprintf(w, `{"data":[%s],"meta":{"next":"t%d"},"next":"?p=%[2]d"}`, item, token)
			})
			fails(t, read(t, f, byID, stepwise).err, fault.BadInput, "for ever")
		})
	}
}

func TestSinceIsRoundedDown(t *testing.T) {
	late := source.TimeMark(time.Date(2026, 3, 1, 11, 0, 0, 999_999_999, time.FixedZone("", 3600)))
	for _, c := range []struct {
		format spec.TimeFormat
		query  source.Query
		want   string
	}{
		{"", source.Query{Lower: late}, "since=2026-03-01T10%3A00%3A00Z"},
		{spec.EpochSeconds, source.Query{Lower: late}, "since=1772359200"},
		{spec.EpochMillis, source.Query{Lower: late}, "since=1772359200999"},
		{spec.EpochMillis, source.Query{Lower: source.NumberMark(1<<53 + 1)}, "since=9007199254740993"},
		{"", source.Query{}, ""},
		{"", source.Query{Lower: late, Snapshot: true}, ""},
	} {
		var got string
		f := serve(t, spec.HTTP{Since: "since", SinceFormat: c.format}, func(w http.ResponseWriter, r *http.Request) {
			got = r.URL.RawQuery
			fmt.Fprint(w, "[]")
		})
		read(t, f, c.query, false).hasRows(t)
		equal(t, got, c.want)
	}
}

func TestHeadAsksOnlyForAWatermark(t *testing.T) {
	head, err := serve(t, unpaged, func(http.ResponseWriter, *http.Request) { t.Error("a request was made") }).Head(t.Context(), source.HeadRequest{})
	if err != nil || head.Bounded || !head.Watermark.IsZero() {
		t.Errorf("got %+v, %v", head, err)
	}
	for stated, want := range map[string]string{
		`"2026-03-01T10:00:00.123456789+01:00"`: "2026-03-01T09:00:00.123456789Z",
		`9007199254740993`:                      "9007199254740993",
		`"soon"`:                                "", `""`: "", `null`: "", `true`: "", `{}`: "",
	} {
		f := serve(t, spec.HTTP{Items: "data", Watermark: "meta.as_of"}, script(`{"data":[],"meta":{"as_of":`+stated+`}}`))
		head, err := f.Head(t.Context(), source.HeadRequest{})
		equal(t, head.Watermark.String(), want)
		if want == "" {
			fails(t, err, fault.BadInput, "meta.as_of")
		}
	}
}
