package serving_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"feeder/internal/store/featureserver"
	"feeder/serving"
	"feeder/serving/api"
)

// described returns the methods of each path in the description, with a path's parameters spelled out.
func described(t *testing.T) map[string][]string {
	t.Helper()
	doc, err := description()
	must(t, err)
	routes := map[string][]string{}
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			paths := []string{path}
			if part := operation.Parameters.GetByInAndName("path", "part"); part != nil {
				paths = nil
				for _, value := range part.Schema.Value.Enum {
					paths = append(paths, strings.Replace(path, "{part}", value.(string), 1))
				}
			}
			for _, path := range paths {
				routes[path] = append(routes[path], method)
				slices.Sort(routes[path])
			}
		}
	}
	return routes
}

// routes asks a server what it has: its metrics name every path, and a refusal names a path's methods.
func (s *shop) routes() (public map[string][]string, internal []string) {
	s.t.Helper()
	public = map[string][]string{}
	for _, path := range s.scrape().values("errors_total", "route") {
		if path == featureserver.Path || strings.HasPrefix(path, "/v1/roles/") {
			internal = append(internal, path)
			continue
		}
		allowed := s.as(adminToken).call("PATCH "+path, "").want(http.StatusMethodNotAllowed, "use ").header.Get("Allow")
		public[path] = slices.DeleteFunc(strings.Split(allowed, ", "), func(method string) bool { return method == http.MethodHead })
	}
	return public, internal
}

func TestTheDescriptionHasTheServersRoutesAndNoOthers(t *testing.T) {
	t.Parallel()
	want := described(t)
	got, _ := openShop(t, nil).routes()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-described +served)\n%s", diff)
	}
	for _, role := range []serving.Role{serving.Candidates, serving.Ranker} {
		s := emptyShop(t, settings{"token": clientToken}).start(role)
		got, internal := s.routes()
		equal(t, "the public routes of "+string(role), strings.Join(slices.Sorted(maps.Keys(got)), " "), "/healthz /metrics /readyz /v1/admin/flush /v1/admin/reload")
		equal(t, "it has internal routes", len(internal) > 0, true)
		for _, path := range internal {
			s.call("POST "+path, "").want(http.StatusUnauthorized, "Authorization: ")
			s.as(clientToken).call("POST "+path, "no gob").want(http.StatusBadRequest, "body: ")
		}
	}
}

func TestEveryDescribedAnswerCanBeHad(t *testing.T) {
	t.Parallel()
	doc, err := description()
	must(t, err)
	had := map[string]bool{}
	see := func(status int, r reply) {
		t.Helper()
		had[fmt.Sprint(r.operation, " ", r.want(status, "").status)] = true
	}
	stranger := openShop(t, settings{"token": clientToken})
	user, operator := stranger.as(clientToken), stranger.as(adminToken)
	unready := emptyShop(t, settings{"admin_token": ""}).start(serving.All)
	sceneless := client{t: t, http: http.DefaultClient, url: serve(t, "users").url}

	for path, methods := range described(t) {
		for _, method := range methods {
			route, item := method+" "+path, doc.Paths.Value(path)
			if item == nil {
				item = doc.Paths.Value("/v1/fallback/{part}")
			}
			operation, body := item.GetOperation(method), []byte(nil)
			if operation.RequestBody != nil {
				body, err = json.Marshal(operation.RequestBody.Value.Content.Get("application/json").Example)
				must(t, err)
				see(400, operator.call(route, "["))
				see(413, operator.call(route, `{"user":"`+strings.Repeat("7", api.MaxBodyBytes)+`"}`))
			}
			success, allowed := 200, user
			if operation.Responses.Status(200) == nil {
				success = 204
			}
			switch security := operation.Security; {
			case security == nil:
				see(401, stranger.call(route, string(body)))
			case len(*security) == 0:
				allowed = stranger.client
			default:
				allowed = operator
				see(401, user.call(route, string(body)))
				see(403, unready.as(adminToken).call(route, string(body)))
			}
			see(success, allowed.call(route, string(body)))
		}
	}
	see(403, user.call("POST /v1/recommend", `{"explain":true}`))
	see(404, sceneless.call("POST /v1/recommend", `{}`))
	see(503, unready.call("POST /v1/recommend", `{}`))
	see(404, user.call("POST /v1/features", `{"pipeline":"absent","keys":[]}`))
	see(503, user.call("POST /v1/features", `{"pipeline":"unpublished","keys":[]}`))
	see(404, user.call("POST /get-online-features", `{"features":["absent:n"],"entities":{"id":[1]}}`))
	see(503, user.call("POST /get-online-features", `{"features":["unpublished:n"],"entities":{"id":[1]}}`))
	see(304, user.call("GET /v1/fallback/rules?wait=1ms", "", "If-None-Match", user.call("GET /v1/fallback/rules", "").header.Get("ETag")))
	see(400, user.call("GET /v1/fallback/rules?wait=long", ""))
	see(503, unready.call("GET /v1/fallback/rules", ""))
	see(503, unready.call("GET /readyz", ""))
	see(422, stranger.reload(settings{"deadline": "soon"}))

	for _, item := range doc.Paths.Map() {
		for _, operation := range item.Operations() {
			for status := range operation.Responses.Map() {
				equal(t, operation.OperationID+" has answered "+status, had[operation.OperationID+" "+status], true)
			}
		}
	}
}

func TestEveryFieldOfARequestFitsTheDescription(t *testing.T) {
	t.Parallel()
	s := openShop(t, settings{"explain": "true", "scenes": "{default: {recall: popular}, home: {recall: [popular, classics], rank: {linear: {item.rating: 1}}}}"})
	first := s.recommend(`{"user":["a",7],"count":2,"scene":"home","segment":3,"exclude":["2",3],"explain":true,"why_not":[1,2,4,"absent",9,119],
		"filters":{"genre":{"in":["Comedy"],"not_in":"Drama"},"rating":{"gt":1,"gte":1,"lt":500,"lte":500.5}}}`)
	equal(t, "the page", first.String(), "normal 119 109 from classics")
	equal(t, "verdicts", fmt.Sprint(first.WhyNot),
		"map[1:{filter blocked} 119:{page returned} 2:{filter excluded} 4:{filter filtered} 9:{rank outscored} absent:{filter filtered}]")
	equal(t, "stages", len(first.Explain.Stages), 6)
	second := s.recommend(`{"user":["a",7],"count":1,"scene":"home","filters":{"genre":"Comedy"},"page":"` + first.NextPage + `"}`)
	equal(t, "the next page", second.String(), "normal 99 from popular")

	nulls := s.recommend(`{"user":null,"count":null,"page":null,"scene":null,"segment":null,"filters":null,"exclude":null,"explain":null,"why_not":null}`)
	equal(t, "the default count", len(nulls.Items), api.DefaultCount)
	most := s.recommend(fmt.Sprintf(`{"count":%d,"exclude":[%s],"why_not":[%s]}`, api.MaxCount, repeated("0", api.MaxExclude), repeated("0", api.MaxWhyNot)))
	equal(t, "the whole feed", fmt.Sprintf("%d %q", len(most.Items), most.NextPage), fmt.Sprint(itemCount-2, ` ""`))
	s.call("POST /v1/features", `{"pipeline":"popular","keys":["all",["a",1]]}`).want(200, "")
}

func TestFeastsRouteAnswersFromThePublishedFeatures(t *testing.T) {
	t.Parallel()
	s := openShop(t, nil)
	var got struct {
		Metadata map[string][]any
		Results  []struct{ Values, Statuses []any }
	}
	answer := s.call("POST /get-online-features", `{"features":["users:age","items:genre"],"entities":{"user_id":[7,8],"id":["0","9"]},
		"full_feature_names":true,"include_feature_view_version_metadata":true}`)
	must(t, json.Unmarshal([]byte(answer.want(200, "").body), &got))
	equal(t, "the names", fmt.Sprint(got.Metadata["feature_names"]), "[user_id id users__age items__genre]")
	equal(t, "the results", fmt.Sprint(got.Results),
		"[{[7 8] [PRESENT PRESENT]} {[0 9] [PRESENT PRESENT]} {[31 <nil>] [PRESENT NOT_FOUND]} {[Drama Comedy] [PRESENT PRESENT]}]")
	s.call("POST /get-online-features", `{"features":["popular:ids"],"entities":{"id":["all"]}}`).want(404, "features")
}

func TestRefusalsNameTheField(t *testing.T) {
	t.Parallel()
	const recommend, step, feast = "POST /v1/recommend", "PUT /v1/admin/step", "POST /get-online-features"
	s := openShop(t, nil)
	operator, another := s.as(adminToken), s.recommend(`{"user":"another"}`).NextPage
	for _, tt := range []struct {
		route, body, field string
		// fits says that the description cannot tell that it is wrong.
		fits bool
	}{
		{recommend, ``, "body", false},
		{recommend, `{"user":7`, "body", false},
		{recommend, `{"usr":7}`, "usr", false},
		{recommend, `{"user":1.5}`, "user", false},
		{recommend, `{"user":[` + repeated("1", api.MaxKeyParts+1) + `]}`, "user", true},
		{recommend, `{"user":"` + strings.Repeat("u", api.MaxTextBytes+1) + `"}`, "user", false},
		{recommend, `{"count":0}`, "count", false},
		{recommend, fmt.Sprintf(`{"count":%d}`, api.MaxCount+1), "count", false},
		{recommend, `{"scene":"absent"}`, "scene", true},
		{recommend, `{"segment":true}`, "segment", false},
		{recommend, `{"page":"` + strings.Repeat("p", api.MaxPageBytes+1) + `"}`, "page", false},
		{recommend, `{"page":"made-up"}`, "page", true},
		{recommend, `{"user":7,"page":"` + another + `"}`, "page", true},
		{recommend, `{"exclude":[1,{}]}`, "exclude[1]", false},
		{recommend, `{"exclude":[` + repeated("1", api.MaxExclude+1) + `]}`, "exclude", false},
		{recommend, `{"why_not":[` + repeated("1", api.MaxWhyNot+1) + `]}`, "why_not", false},
		{recommend, `{"explain":"yes"}`, "explain", false},
		{recommend, `{"filters":{"colour":"red"}}`, "filters.colour", true},
		{recommend, `{"filters":{"rating":{"gt":"high"}}}`, "filters.rating.gt", true},
		{recommend, `{"filters":{"rating":{"about":3}}}`, "filters.rating.about", false},
		{feast, `{"features":["users:age"]}`, "entities", false},
		{feast, `{"features":["users:height"],"entities":{"user_id":[7]}}`, "features[0]", true},
		{step, `{"step":"sideways"}`, "step", false},
		{step, `{"stop":"pumpkin"}`, "step", false},
		{step, `{"step":""}`, "step", false},
		{step, `{}`, "step", false},
		{step, `null`, "step", false},
		{step, `{"step":"pumpkin"} and more`, "step", true},
	} {
		got := operator.call(tt.route, tt.body).want(400, tt.field+": ")
		equal(t, got.asked+" fits the description", got.misfit == nil, tt.fits)
	}
	s.call(recommend, `{}`, api.TimeoutHeader, "250").want(400, api.TimeoutHeader+": ")
	s.call(recommend, strings.Repeat(" ", api.MaxBodyBytes+1)).want(413, "body: ")
	s.call("POST /v1/recomend", `{}`).want(404, "path: ")
	s.wantPage("normal 2 3 4 from popular")

	s.force("pumpkin")
	s.call(recommend, `{"filters":{"colour":"red"}}`).want(400, "filters.colour: ")
	s.call(recommend, `{"page":"made-up"}`).want(400, "page: ")
}
