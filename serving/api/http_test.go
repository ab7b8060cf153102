package api_test

import (
	"encoding/json"
	"math"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"feeder/serving/api"
)

func post(t *testing.T, body, header, value string) *http.Request {
	t.Helper()
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, api.Path, strings.NewReader(body))
	r.Header.Set(header, value)
	return r
}

func parsed(t *testing.T, text string) (value any) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

func TestReplyWritesWhatEncodingJSONWould(t *testing.T) {
	const awkward = "\"\\\n\x00\x7f<é\u2028\xff🎃"
	full := api.Response{
		Items:    []api.Item{{ID: awkward, Score: 1e21, Source: awkward}, {Score: 0.1}, {Score: -1e-300}},
		NextPage: "p", Step: api.Partial, Reasons: []string{awkward, "b"}, Notes: []string{"n"},
		Versions: map[string]string{awkward: awkward, "b": "2"}, Model: awkward, RulesAge: new(0.25),
		Explain: &api.Explanation{
			UserFound: true, Stages: []api.StageReport{{}}, Sources: []api.SourceReport{{}}, Dropped: map[api.Drop]int{api.Seen: 1},
			Items: []api.ItemReport{{ID: "a", Sources: map[string]float64{"s": 1}, Recall: 2, Rank: 3, Boost: 4, Bonus: 5}},
		},
		WhyNot: map[string]api.Verdict{"7": {Stage: api.StageFilter, Reason: api.Seen}},
	}
	for field, value := range reflect.ValueOf(full).Fields() {
		if value.IsZero() {
			t.Errorf("set %s here, so that AppendJSON is held to it", field.Name)
		}
	}
	want, err := json.Marshal(full)
	if err != nil {
		t.Fatal(err)
	}
	nan := math.NaN()
	for want, response := range map[string]api.Response{
		string(want): full,
		`{"items":[],"next_page":"","step":"","versions":{},"rules_age_seconds":null}`: {},
		`{"items":[{"id":"","score":0,"source":""},{"id":"","score":-1.7976931348623157e308,"source":""}],
		  "next_page":"","step":"","versions":{},"rules_age_seconds":0,
		  "explain":{"user_found":false,"stages":[],"sources":[],"dropped":{},"items":[{"id":"","sources":{"s":0},"recall":0,"rank":0}]}}`: {
			Items: []api.Item{{Score: nan}, {Score: math.Inf(-1)}}, RulesAge: &nan,
			Explain: &api.Explanation{Items: []api.ItemReport{{Sources: map[string]float64{"s": nan}, Recall: nan, Rank: nan, Boost: nan, Bonus: nan}}},
		},
	} {
		w := httptest.NewRecorder()
		api.Reply(w, &response)
		if diff := cmp.Diff(parsed(t, want), parsed(t, w.Body.String())); diff != "" || w.Header().Get("Content-Type") != "application/json" {
			t.Errorf("headers %v, body (-want +got):\n%s", w.Header(), diff)
		}
	}
}

func TestABodyOverTheLimitIsRefusedWithA413(t *testing.T) {
	w, most := httptest.NewRecorder(), strings.Repeat(" ", api.MaxBodyBytes)
	if body, p := api.ReadBody(w, post(t, most, "Accept", "*/*")); p != nil || string(body) != most {
		t.Fatalf("at the limit: %d bytes, %v", len(body), p)
	}
	_, p := api.ReadBody(w, post(t, most+" ", "Accept", "*/*"))
	api.Refuse(w, p)
	if w.Code != http.StatusRequestEntityTooLarge || w.Body.String() != `{"error":"body: is larger than 1048576 bytes"}`+"\n" {
		t.Errorf("over the limit: %d %s", w.Code, w.Body)
	}
}

func TestACallerCanShortenTheDeadlineButNotExtendIt(t *testing.T) {
	for header, want := range map[string]time.Duration{"": time.Second, "250ms": 250 * time.Millisecond, "1h": time.Second, "250": 0, "0s": 0, "-1s": 0} {
		got, p := api.Timeout(post(t, "", api.TimeoutHeader, header), time.Second)
		if got != want || (want == 0) != (p != nil && strings.HasPrefix(p.Message, "Feeder-Timeout: ")) {
			t.Errorf("%q: %v and %v, want %v", header, got, p, want)
		}
	}
}

func TestOnlyTheBearerOfTheTokenIsAuthorized(t *testing.T) {
	for header, want := range map[string]bool{
		"Bearer secret": true, "bearer  secret": true,
		"": false, "secret": false, "Basic secret": false, "Bearer secre": false, "Bearer SECRET": false, "Bearer ": false,
	} {
		if r := post(t, "", "Authorization", header); api.Authorized(r, "secret") != want || api.Authorized(r, "") {
			t.Errorf("%q: want %v, and false for an empty token", header, want)
		}
	}
}
