package growth

import (
	"bytes"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/run/receipt"
	"feeder/serving/fallback"
	"feeder/test/shop"
)

const (
	token = "the-token-of-the-benchmark"
	// A busy machine must not turn an answer into a degraded one, which would cost less.
	longDeadline = "deadline: 30s"
)

func servingCases() []benchmark {
	direct := func(s *site) string { return s.start(*serve) }
	forwarded := func(s *site) string { return s.start(*pumpkin, "--upstream", direct(s)) }
	return []benchmark{
		{"serve-features-keys", 1000, flat{}, func(s *site, n int) { s.readFeatures(direct, users(10_000, 20, 40), n, 40) }},
		{"serve-features-columns", 200, flat{}, func(s *site, n int) { s.readFeatures(direct, users(100, n, 40), 100, 40) }},
		{"serve-features-rowsize", 10_000, flat{}, func(s *site, n int) { s.readFeatures(direct, users(100, 3, n), 100, 20) }},
		{
			"serve-features-rows", 50_000, flat{cpu: true, memory: true}, func(s *site, n int) { s.readFeatures(direct, users(n, 3, 40), 100, 500) },
		},
		{"serve-feast-keys", 1000, flat{}, func(s *site, n int) { s.readAsFeast(1, users(10_000, 20, 40), n) }},
		{"serve-feast-columns", 200, flat{}, func(s *site, n int) { s.readAsFeast(1, users(50, n, 40), 50) }},
		{"serve-feast-pipelines", 2, flat{}, func(s *site, n int) { s.readAsFeast(n, users(200, 20, 40), 200) }},
		{"serve-recommend-keys", 50, flat{memory: true}, func(s *site, n int) { s.recommendPopular(n, 1000) }},
		{"serve-recommend-rules", 10_000, flat{cpu: true}, func(s *site, n int) { s.recommendPopular(20, n) }},
		{"serve-recommend-rows", 2000, flat{cpu: true, memory: true}, (*site).recommendFromShop},
		{"serve-fallback-rules", 10_000, flat{}, (*site).readFallback},
		{"serve-admin-pipelines", 20, flat{}, (*site).administer},
		{"serve-store-rows", 50_000, flat{memory: true}, (*site).publishThroughServer},
		{"pumpkin-features-keys", 1000, flat{}, func(s *site, n int) { s.readFeatures(forwarded, users(10_000, 20, 40), n, 40) }},
		{"pumpkin-recommend-rules", 10_000, flat{cpu: true}, (*site).recommendFromPumpkin},
	}
}

// keysOf returns n keys that are spread over the table.
func keysOf(t table, n int) []int {
	keys := make([]int, n)
	for i := range keys {
		keys[i] = i * t.rows / n
	}
	return keys
}

// repeat measures so many requests, and returns the last answer.
func (s *site) repeat(times int, url string, body any) gjson.Result {
	var answer []byte
	s.measure(func() {
		for range times {
			answer = s.ask(http.MethodPost, url, body)
		}
	})
	return gjson.ParseBytes(answer)
}

func (s *site) readFeatures(start func(*site) string, t table, n, requests int) {
	s.addFeatures("users", parquetFile, t)
	s.publish("users", t.rows, "--worker")
	s.serving = []string{"cache: false"}
	keys := keysOf(t, n)
	results := s.repeat(requests, start(s)+"/v1/features", map[string]any{"keys": keys}).Get("results").Array()
	if len(results) != n {
		s.t.Fatalf("%d keys gave %d results", n, len(results))
	}
	for _, k := range spread(n) {
		s.expectRow(results[k].Get("value"), t, keys[k], t.columns[1:])
	}
}

func (s *site) readAsFeast(pipelines int, t table, n int) {
	var features []string
	for _, name := range s.addPipelines(pipelines, t) {
		s.publish(name, t.rows, "--worker")
		for _, column := range t.columns[1:] {
			features = append(features, name+":"+column)
		}
	}
	s.serving = []string{"cache: false"}
	keys := keysOf(t, n)
	request := map[string]any{"features": features, "entities": map[string]any{"id": keys}, "full_feature_names": true}
	results := s.repeat(30, s.start(*serve)+"/get-online-features", request).Get("results").Array()
	if len(results) != 1+len(features) {
		s.t.Fatalf("%d features gave %d results", len(features), len(results))
	}
	last := results[len(features)].Get("values").Array()
	for k, key := range keys {
		if want := t.row(key)[len(t.columns)-1]; last[k].Raw != fmt.Sprint(want) {
			s.t.Fatalf("the last feature of %d is %s, not %v", key, last[k].Raw, want)
		}
	}
}

// servePopular serves the items from 0 to 999 in that order. Item 0 is blocked, and n more rules name items that are not listed.
func (s *site) servePopular(n int) string {
	const items = 1000
	ranking := table{[]string{"item", "plays"}, items, func(i int) []any { return []any{i, items - i} }}
	others := rules(n, items, "block", "boost")
	all := table{others.columns, n + 1, func(i int) []any {
		if i == n {
			return rules(1, 0, "block").row(0)
		}
		return others.row(i)
	}}
	s.pipeline("popular", "kind: lists, source: %s, item: item, score: plays", csvFile(s, "popular", ranking))
	s.publish("popular", items, "--worker")
	s.pipeline("editorial", "kind: rules, source: %s", csvFile(s, "editorial", all))
	s.finish(receipt.Published, "run", "editorial", "--worker")
	s.serving = append(s.serving, longDeadline, "page_key: "+token)
	url := s.start(*serve)
	s.awaitOK(url + "/readyz")
	return url
}

func (s *site) expectPopular(answer gjson.Result, step string, count int) {
	s.t.Helper()
	items := answer.Get("items.#.id").Array()
	if answer.Get("step").Str != step || len(items) != count {
		s.t.Fatalf("want %d items on the step %s, got %d: %s %s", count, step, len(items), answer.Get("step"), answer.Get("reasons"))
	}
	for place, item := range items {
		if item.Str != strconv.Itoa(place+1) {
			s.t.Fatalf("item %s is in place %d", item.Str, place+1)
		}
	}
}

func (s *site) recommendPopular(count, ruleCount int) {
	url := s.servePopular(ruleCount)
	s.awaitOK(url + "/v1/fallback/lists")
	s.expectPopular(s.repeat(1000, url+"/v1/recommend", map[string]any{"count": count}), "normal", count)
}

func (s *site) recommendFromPumpkin(n int) {
	s.serving = []string{"pumpkin: {share: 100%}"}
	root := s.start(*pumpkin, "--upstream", s.servePopular(n))
	url := root + "/v1/recommend"
	// It answers while it is still saving the rules, which it does once and not for each request.
	s.until("the pumpkin has saved its rules", func() bool {
		metrics, err := s.try(http.MethodGet, root+"/metrics", nil)
		return err == nil && strings.Contains(string(metrics), `part="rules",result="taken"`)
	})
	s.until("the pumpkin has its lists and rules", func() bool {
		answer, err := s.try(http.MethodPost, url, []byte("{}"))
		return err == nil && gjson.GetBytes(answer, "step").Str == "pumpkin"
	})
	s.expectPopular(s.repeat(20_000, url, map[string]any{}), "pumpkin", 20)
}

func (s *site) readFallback(n int) {
	url := s.servePopular(n) + "/v1/fallback/"
	s.awaitOK(url + "lists")
	var encodedLists, encodedRules []byte
	s.measure(func() {
		for range 100 {
			encodedLists = s.ask(http.MethodGet, url+"lists", nil)
			encodedRules = s.ask(http.MethodGet, url+"rules", nil)
		}
	})
	_, err := fallback.DecodeLists(encodedLists)
	s.check(err)
	decoded, err := fallback.DecodeRules(encodedRules)
	s.check(err)
	for _, id := range []string{"r0", "r1000"} {
		if _, found := decoded.Set.Get(id); !found {
			s.t.Fatalf("the block %s is missing", id)
		}
	}
}

// recommendFromShop goes through every stage of the funnel, with a pipeline of each kind.
func (s *site) recommendFromShop(items int) {
	const people = 200
	s.check(shop.Write(s.dir, items, people))
	s.connections = append(s.connections, "milvus: "+stacktest.Address(s.t, localstack.Milvus),
		fmt.Sprintf("elasticsearch: %q", "http://"+stacktest.Address(s.t, localstack.Elasticsearch)))
	s.rest = shop.Pipelines + shop.Serving + "  " + longDeadline + "\n"
	for _, name := range shop.Names() {
		s.finish(receipt.Published, "run", name, "--worker")
	}
	url := s.start(*serve)
	s.awaitOK(url + "/v1/fallback/lists")
	s.measure(func() {
		for user := range people {
			answer := gjson.ParseBytes(s.ask(http.MethodPost, url+"/v1/recommend", map[string]any{"user": user}))
			if answer.Get("step").Str != "normal" || answer.Get("items.#").Int() != 20 {
				s.t.Fatalf("user %d got %s", user, answer.Raw)
			}
		}
	})
}

// administer asks the routes that read no data.
func (s *site) administer(pipelines int) {
	t := users(100, 3, 16)
	name := s.addPipelines(pipelines, t)[0]
	s.publish(name, t.rows, "--worker")
	s.serving = []string{"admin_token: " + token}
	url := s.start(*serve)
	s.measure(func() {
		for range 20 {
			s.ask(http.MethodPost, url+"/v1/admin/reload", nil)
			s.ask(http.MethodPost, url+"/v1/admin/flush", nil)
			for _, path := range []string{"/healthz", "/readyz", "/v1/admin/step"} {
				s.ask(http.MethodGet, url+path, nil)
			}
			if !bytes.Contains(s.ask(http.MethodGet, url+"/metrics", nil), []byte("feeder_")) {
				s.t.Fatal("/metrics has none of Feeder's")
			}
		}
	})
	answer := s.ask(http.MethodPost, url+"/v1/features", map[string]any{"pipeline": name, "keys": []int{7}})
	s.expectRow(gjson.GetBytes(answer, "results.0.value"), t, 7, t.columns[1:])
}

func (s *site) publishThroughServer(n int) {
	t := users(n, 10, 40)
	s.addFeatures("users", parquetFile, t)
	s.serving = []string{"publish_token: " + token}
	s.connections = append(s.connections, fmt.Sprintf("online: {kind: feature_server, url: %q, token: %s}", s.start(*serve), token))
	s.pipelines = nil
	s.pipeline("users", "kind: features, source: {file: users.parquet}, key: id, target: {connection: online}")
	s.load("users", n)
	s.expect("users", t, t.columns[1:]...)
}
