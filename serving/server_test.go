package serving_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"feeder/internal/kind/features/storetest"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/record"
)

func TestAnswersFollowTheLiveVersion(t *testing.T) {
	const (
		request = `{"keys":["1","absent"]}`
		absent  = `{"key":"absent","found":false,"value":null}`
		first   = `200 {"pipeline":"users","version":"v1","covers_until":null,"results":[{"key":"1","found":true,"value":{"n":2}},` + absent + `]}`
	)
	s := serve(t, "users")
	s.wantGet("/readyz", "200 ok")
	s.wantPost(request, `503 {"error":"users: no version is live"}`)
	s.Publish("v1", storetest.Rows(2, 1))
	s.wantPost(request, first)
	s.wantPost(`{"keys":[]}`, `200 {"pipeline":"users","version":"v1","covers_until":null,"results":[]}`)

	s.Covers = time.Date(2026, 3, 2, 1, 0, 0, 0, time.FixedZone("east", 3600))
	s.Publish("v2", storetest.Rows(2, 11))
	s.wantPost(request, `200 {"pipeline":"users","version":"v2","covers_until":"2026-03-02T00:00:00Z","results":[{"key":"1","found":true,"value":{"n":12}},`+absent+`]}`)
	s.RollBack("v1")
	s.wantPost(request, first)
}

func TestKeysAndValuesStayExact(t *testing.T) {
	const big = 1 << 53
	keys := []string{"9007199254740992", "9007199254740993", "007", "7", `7:a\:b`}
	var rows []record.Row
	for i, key := range keys {
		rows = append(rows, record.Row{Key: key, Position: int64(i), Values: []record.Value{record.IntValue(big + int64(i))}})
	}
	s := serve(t, "users")
	s.Publish("v1", rows)
	for key, i := range map[string]int{
		`9007199254740992`: 0, `"9007199254740992"`: 0, `9007199254740993`: 1, `"9007199254740993"`: 1,
		`"007"`: 2, `7`: 3, `[7]`: 3, `[7,"a:b"]`: 4, `"7:a\\:b"`: 4,
	} {
		const answer = `200 {"pipeline":"users","version":"v1","covers_until":null,"results":[{"key":%q,"found":true,"value":{"n":%d}}]}`
		s.wantPost(`{"keys":[`+key+`]}`, fmt.Sprintf(answer, keys[i], big+i))
	}
}

func TestBadRequestsSayWhatIsWrong(t *testing.T) {
	s := serve(t, "users", "items")
	s.Publish("v1", storetest.Rows(1, 1))
	many := func(n int) string { return `{"pipeline":"users","keys":[` + strings.Repeat("1,", n-1) + `1]}` }
	s.wantPost(many(10_000), "200 ")
	for _, tt := range []struct {
		body    string
		status  int
		message string
	}{
		{``, 400, `EOF; send an object`},
		{`{"keys":[`, 400, `unexpected EOF; send an object`},
		{`["7"]`, 400, `send an object`},
		{`{"keys":[]} {}`, 400, `send an object`},
		{`{"key":["7"]}`, 400, `json: unknown field \"key\"`},
		{`{"pipeline":"users"}`, 400, `keys: is missing`},
		{`{"keys":"7"}`, 400, `keys: cannot be a JSON string`},
		{`{"keys":[1.5]}`, 400, `keys: each is a string`},
		{`{"keys":["7"]}`, 400, `pipeline: name one of users, items`},
		{many(10_001), 400, `keys: has 10001 entries, and the limit is 10000`},
		{`{"pipeline":"user","keys":[]}`, 404, `pipeline: \"user\" is not one of users, items`},
		{`{"keys":["` + strings.Repeat("k", 1<<20) + `"]}`, 413, `the request is over 1048576 bytes`},
		{`{"pipeline":"items","keys":["0"]}`, 503, `items: no version is live`},
	} {
		s.wantPost(tt.body, fmt.Sprintf(`%d {"error":"%s`, tt.status, tt.message))
	}
	s.wantGet("/v1/features", "405 ")
}

func TestStoppedStoreIsUnavailableAndNotNamed(t *testing.T) {
	const unavailable = `503 {"error":"users: the feature store cannot be read"}`
	own := stacktest.Private(t)
	s := serveFrom(t, stacktest.Up(t, own, localstack.Redis)[0].Address, "users")
	s.Publish("v1", storetest.Rows(1, 1))
	s.wantGet("/readyz", "200 ok")

	_, err := own.Down(t.Context())
	must(t, err)
	s.wantPost(`{"keys":["0"]}`, unavailable)
	s.wantGet("/readyz", unavailable)
	s.wantGet("/healthz", "200 ok")
}
