package feast_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"feeder/internal/kind/features/storetest"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/spec"
	"feeder/internal/store/redis/featurestore"
	"feeder/internal/store/redis/redisclient"
	"feeder/serving/feast"
	"feeder/serving/memory"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

var march = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

type service struct {
	http.Handler
	t      *testing.T
	client *redis.Client
	stores map[string]storetest.Fixture
	log    *bytes.Buffer
}

// serve has the pipelines users and user-genres, which are published, and movies, which is not.
func serve(t *testing.T) service {
	t.Helper()
	client := redis.NewClient(&redis.Options{Addr: stacktest.Address(t, localstack.Redis)})
	t.Cleanup(func() { _ = client.Close() })
	s := service{t: t, client: client, stores: map[string]storetest.Fixture{}, log: &bytes.Buffer{}}
	site, names := stacktest.Site(t), []string{"users", "user-genres", "movies"}
	for _, name := range names {
		s.stores[name] = storetest.Fixture{Store: featurestore.New(redisclient.Wrap(client), site, spec.Features, name), T: t}
	}
	s.Handler = feast.Handler(func(name string) (feast.View, bool) {
		f, ok := s.stores[name]
		return feast.View{Pipeline: spec.Pipeline{Name: name}, Store: f.Store}, ok
	}, names, new(memory.Budget), slog.New(slog.NewTextHandler(s.log, nil)))

	floats := func(values ...record.Value) record.Value { return record.ListValue(record.Float, values) }
	s.publish("users", "v1", []string{"user_id"}, march, []string{"age", "score", "country", "active", "joined", "taste"}, map[string][]record.Value{
		"7": {
			record.IntValue(31), record.FloatValue(3), record.StringValue("DE"), record.BoolValue(true), record.TimeValue(march),
			floats(record.FloatValue(1), record.FloatValue(0.5)),
		},
		"9007199254740993": {{}, record.FloatValue(0.25), record.StringValue(`a"é`), record.BoolValue(false), record.TimeValue(march), floats()},
	})
	s.publish("user-genres", "v1", []string{"user_id", "genre"}, march, []string{"score"}, map[string][]record.Value{`7:Sci\:Fi`: {record.FloatValue(1.5)}})
	return s
}

func (s service) publish(pipeline, id string, key []string, covers time.Time, columns []string, rows map[string][]record.Value) {
	s.t.Helper()
	f, ctx := s.stores[pipeline], s.t.Context()
	v := f.Candidate(id, len(rows))
	v.Key, v.Schema = key, make(record.Schema, len(columns))
	var batch []record.Row
	for key, values := range rows {
		batch = append(batch, record.Row{Key: key, Position: int64(len(batch)), Values: values})
		for i, value := range values {
			v.Schema[i] = record.Column{Name: columns[i], Type: max(v.Schema[i].Type, value.Type())}
		}
	}
	f.Must(f.BeginBatchUpdate(ctx, v))
	f.Must(f.Write(id, batch...))
	f.Must(f.Seal(ctx, id))
	f.Must(f.Record(ctx, id, v.Turn, catalog.Review{Covers: covers, Keys: int64(len(rows)), Profile: checks.Profile{Rows: int64(len(rows))}}))
	f.Must(f.CommitBatchUpdate(ctx, catalog.Commit{Version: id, Turn: v.Turn}))
	f.Must(f.Settle(ctx, id, 1))
}

// post returns the status code and the body, as in `404 {"error":...}`.
func (s service) post(body string) string {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, httptest.NewRequestWithContext(s.t.Context(), http.MethodPost, feast.Path, strings.NewReader(body)))
	return fmt.Sprintf("%d %s", w.Code, w.Body)
}

func (s service) want(body string, status int, parts ...string) {
	s.t.Helper()
	got := s.post(body)
	for _, part := range parts {
		if !strings.HasPrefix(got, fmt.Sprint(status)) || !strings.Contains(got, part) {
			s.t.Errorf("%.200s:\ngot  %.900s\nwant %d with %s", body, got, status, part)
		}
	}
}

func fixture(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(data))
}

// The request is what Feast 0.68.0's remote online store sent, and the reply what Feast made of it from the same rows.
func TestAnswersAsFeastDoesButForNulls(t *testing.T) {
	const ages = `[31,null,null],"statuses":["PRESENT",`
	want := strings.Replace(fixture(t, "feast-reply.json"), ages+`"PRESENT"`, ages+`"NULL_VALUE"`, 1)
	// Entity values are copied from the request, spaces and all.
	if got := strings.ReplaceAll(serve(t).post(fixture(t, "client-request.json")), ", ", ","); got != "200 "+want {
		t.Errorf("got  %s\nwant 200 %s", got, want)
	}
}

func TestFormsOfARequest(t *testing.T) {
	s := serve(t)
	s.want(`{"feature_service":"users","features":["ignored"],"entities":{"note":[null,{}],"user_id":["9007199254740993","007"]},"newer":1}`, 200,
		`{"results":[{"values":["9007199254740993","007"],`, `{"values":[0.25,null],"statuses":["PRESENT","NOT_FOUND"]`,
		`"metadata":{"feature_names":["user_id","age","score","country","active","joined","taste"]}}`)
	s.want(`{"feature_service":null,"features":["user-genres@latest:score","users:age"],"entities":{"genre":["Sci:Fi","Fi"],"user_id":[7,"7:Sci"]}}`, 200,
		`{"values":[1.5,null],`, `["genre","user_id","score","age"]`)
	s.want(`{"features":["users:age"],"entities":{"user_id":[]}}`, 200, `{"values":[],"statuses":[],"event_timestamps":[]}],`)
	s.want(`{"features":["users:age"],"entities":{"user_id":[`+strings.Repeat("7,", 9999)+`7]}}`, 200, `31,31],`)
}

func TestKeyAndSchemaFollowTheLiveVersion(t *testing.T) {
	const before, after = `{"features":["users:age"],"entities":{"user_id":[7]}}`, `{"features":["users:odd"],"entities":{"id":[7]}}`
	s := serve(t)
	odd := []record.Value{record.FloatValue(math.NaN()), record.FloatValue(math.Inf(-1)), {}, record.FloatValue(1e21), record.FloatValue(-2)}
	s.publish("users", "v2", []string{"id"}, time.Time{}, []string{"odd"}, map[string][]record.Value{"7": {record.ListValue(record.Float, odd)}})
	s.want(after, 200, `{"values":[["NaN","-Infinity",null,1e+21,-2.0]],"statuses":["PRESENT"],"event_timestamps":["1970-01-01T00:00:00Z"]}`)
	s.want(before, 400, "entities.id: is missing")
	s.stores["users"].RollBack("v1")
	s.want(before, 200, `{"values":[31],"statuses":["PRESENT"],"event_timestamps":["2026-03-01T00:00:00Z"]}`)
}

func TestBadRequestsNameTheField(t *testing.T) {
	s := serve(t)
	features := func(list string) string { return `{"features":` + list + `,"entities":{"user_id":[7],"genre":["a"]}}` }
	entities := func(object string) string { return `{"features":["users:age"],"entities":` + object + `}` }
	for _, tt := range []struct {
		body    string
		status  int
		message string
	}{
		{``, 400, "body: is not JSON"},
		{entities("{\"user_id\":[\"\xff\"]}"), 400, "body: is not JSON in UTF-8"},
		{`[]`, 400, "body: must be an object"},
		{strings.Repeat(" ", 1<<20+1), 413, "body: is larger"},
		{`{}`, 400, "features: is missing"},
		{`{"feature_service":7}`, 400, "feature_service: must be"},
		{`{"feature_service":"user","entities":{}}`, 404, `feature_service: \"user\" is not a features pipeline; use one of users, user-genres, movies`},
		{`{"full_feature_names":"yes"}`, 400, "full_feature_names: must be true or false"},
		{`{"features":["users:age"]}`, 400, "entities: is missing"},
		{features(`[]`), 400, "features: is empty"},
		{features(`["users:age","age"]`), 400, `features[1]: must be \"view:feature\"`},
		{features(`[7]`), 400, "features[0]: must be"},
		{features(`["users@v2:age"]`), 400, "features[0]: only the live version"},
		{features(`["users:age","user:age"]`), 404, "features[1]: "},
		{features(`["users:agee"]`), 400, `features[0]: users has no feature \"agee\"; it has age, score`},
		{features(`["users:age","users:age"]`), 400, "features[1]: users:age is listed twice"},
		{features(`["users:score","user_genres:score"]`), 400, "features[1]: two results would be named"},
		{features(`[` + strings.Repeat(`"a:b",`, 5000) + `"a:b"]`), 400, "features: has more than 5000"},
		{entities(`{"user":[7]}`), 400, "entities.user_id: is missing"},
		{entities(`{"user_id":7}`), 400, "entities.user_id: must be a list"},
		{entities(`{"user_id":[7,7.5]}`), 400, "entities.user_id[1]: must be a string or an integer"},
		{entities(`{"user_id":[null]}`), 400, "entities.user_id[0]: must be"},
		{entities(`{"user_id":[7],"user_id":[8]}`), 400, "entities.user_id: is given twice"},
		{entities(`{"user_id":[7],"genre":[]}`), 400, "entities.genre: has 0 values, but entities.user_id has 1"},
		{entities(`{"user_id":["` + strings.Repeat("x", 1025) + `"]}`), 400, "entities.user_id[0]: the key has 1025 bytes"},
		{entities(`{"user_id":[` + strings.Repeat("7,", 10_000) + `7]}`), 400, "entities.user_id: has 10001 values"},
	} {
		s.want(tt.body, tt.status, `{"error":"`+tt.message)
	}
}

func TestStoreTroubleIsNeverNotFound(t *testing.T) {
	s := serve(t)
	s.want(`{"features":["users:age","movies:year"],"entities":{"user_id":[7]}}`, 503, `{"error":"movies: no version is live"}`)
	s.stores["users"].Must(s.client.Close())
	s.want(`{"features":["users:age"],"entities":{"user_id":[7]}}`, 503, `{"error":"users: the feature store cannot be read"}`)
	if !strings.Contains(s.log.String(), redis.ErrClosed.Error()) {
		t.Errorf("the log lacks the cause: %s", s.log)
	}
}
