package growth

import (
	"fmt"
	"strings"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/run/receipt"
)

func loadCases() []benchmark {
	var (
		streams  = flat{memory: true}
		bounded  = flat{memory: true, redis: true}
		postgres = database(stacktest.Postgres)
		mysql    = database(stacktest.MySQL)
	)
	rowsFrom := func(from source) func(*site, int) {
		return func(s *site, n int) { s.loadFeatures(from, users(n, 10, 40)) }
	}
	// With few rows, what is done once for each column stands out.
	wideFrom := func(from source) func(*site, int) {
		return func(s *site, n int) { s.loadFeatures(from, users(50, n, 40)) }
	}
	return []benchmark{
		{"features-parquet-rows", 100_000, streams, rowsFrom(parquetFile)},
		{"features-csv-rows", 100_000, streams, rowsFrom(csvFile)},
		{"features-jsonl-rows", 30_000, streams, rowsFrom(jsonLines)},
		{"features-avro-rows", 50_000, streams, rowsFrom(avroFile)},
		{"features-xlsx-rows", 5000, streams, rowsFrom(workbook)},
		{"features-s3-rows", 100_000, streams, rowsFrom(objectStore)},
		{"features-postgres-rows", 50_000, streams, rowsFrom(postgres)},
		{"features-mysql-rows", 30_000, streams, rowsFrom(mysql)},
		{"features-http-rows", 30_000, streams, rowsFrom(httpAPI)},
		{"features-parquet-groups", 1000, streams, func(s *site, n int) { s.loadFeatures(parquetInGroups(10), users(10*n, 3, 40)) }},
		{"features-parquet-parts", 300, streams, func(s *site, n int) { s.loadFeatures(inParts(100, parquetFile), users(100*n, 3, 40)) }},
		{"features-parquet-columns", 200, streams, func(s *site, n int) { s.loadFeatures(parquetFile, users(5000, n, 40)) }},
		{"features-csv-columns", 400, streams, func(s *site, n int) { s.loadFeatures(csvFile, users(5000, n, 40)) }},
		{"features-wide-parquet-columns", 900, flat{}, wideFrom(parquetFile)},
		{"features-wide-csv-columns", 900, flat{}, wideFrom(csvFile)},
		{"features-wide-jsonl-columns", 900, flat{}, wideFrom(jsonLines)},
		{"features-jsonl-rowsize", 20_000, streams, func(s *site, n int) { s.loadFeatures(jsonLines, users(1000, 3, n)) }},
		{"features-csv-pipelines", 4, streams, (*site).loadPipelines},
		{"features-republish-rows", 50_000, streams, (*site).republish},

		{"vectors-parquet-rows", 3000, bounded, func(s *site, n int) { s.loadVectors(parquetFile, embeddings(n, 64)) }},
		{"vectors-jsonl-rowsize", 100, bounded, func(s *site, n int) { s.loadVectors(jsonLines, embeddings(2000, n)) }},

		{"lists-csv-rows", 200_000, bounded, func(s *site, n int) { s.loadLists(csvFile, scores(n, 1, 16), 1, 1000) }},
		{"lists-postgres-rows", 50_000, bounded, func(s *site, n int) { s.loadLists(postgres, scores(n, 10, 200), 10, 1000) }},
		{"lists-parquet-groups", 20_000, streams, func(s *site, n int) { s.loadLists(parquetFile, scores(10*n, n, 16), n, 5) }},
		{"lists-csv-rowsize", 10_000, streams, func(s *site, n int) { s.loadLists(csvFile, scores(500_000, 5, 16), 5, n) }},

		{"tags-csv-rows", 20_000, bounded, func(s *site, n int) { s.loadTags(csvFile, users(n, 3, 16), "chunk_rows: 20000") }},
		{"tags-postgres-rows", 10_000, bounded, func(s *site, n int) { s.loadTags(postgres, users(n, 3, 16), "chunk_rows: 10000") }},
		{"tags-parquet-columns", 20, streams, func(s *site, n int) { s.loadTags(parquetFile, users(10_000, n, 16), "") }},

		{"rules-csv-rules", 30_000, flat{}, func(s *site, n int) { s.loadRules(csvFile, n) }},
		{"rules-http-rules", 10_000, flat{}, func(s *site, n int) { s.loadRules(httpAPI, n) }},
	}
}

// load measures a worker that publishes the pipeline.
func (s *site) load(pipeline string, written int) {
	s.start(*feeder, "worker")
	s.measure(func() { s.publish(pipeline, written) })
}

func (s *site) addFeatures(name string, from source, t table) {
	s.pipeline(name, "kind: features, source: %s, key: id", from(s, name, t))
}

func (s *site) loadFeatures(from source, t table) {
	s.addFeatures("users", from, t)
	s.load("users", t.rows)
	s.expect("users", t, t.columns[1:]...)
}

func (s *site) addPipelines(n int, t table) []string {
	var names []string
	for i := range n {
		names = append(names, fmt.Sprint("users", i))
		s.addFeatures(names[i], csvFile, t)
	}
	return names
}

func (s *site) loadPipelines(n int) {
	t := users(1000, 10, 40)
	names := s.addPipelines(n, t)
	s.start(*feeder, "worker")
	s.measure(func() {
		for _, name := range names {
			s.publish(name, t.rows)
		}
		s.feeder("status")
	})
	s.expect(names[n-1], t, t.columns[1:]...)
}

// republish covers what only later runs do: comparing with the live version, retiring one, rolling back and reconciling.
func (s *site) republish(n int) {
	const versions = 4
	version := func(v int) table { return users(n, 3, 16+2*v) }
	s.addFeatures("users", parquetFile, version(0))
	s.start(*feeder, "worker")
	s.measure(func() {
		for v := range versions {
			parquetFile(s, "users", version(v))
			s.publish("users", n)
		}
		s.finish(receipt.Matches, "reconcile", "users")
		s.finish(receipt.RolledBack, "rollback", "users")
	})
	s.expect("users", version(versions-2), "bio")
}

func (s *site) loadVectors(from source, t table) {
	s.connections = append(s.connections, "milvus: "+stacktest.Address(s.t, localstack.Milvus))
	s.pipeline("items", "kind: vectors, source: %s, key: id, vector: {column: embedding, metric: l2}, index: FLAT, emergency: {size: 1000}",
		from(s, "items", t))
	s.load("items", t.rows)
	s.expect("items", t, "embedding")
}

func (s *site) loadLists(from source, t table, groups, top int) {
	s.pipeline("popular", "kind: lists, source: %s, group_by: genre, item: item, score: plays, top: %d", from(s, "popular", t), top)
	length := min(top, t.rows/groups)
	s.load("popular", groups*length)
	for _, group := range []int{0, groups - 1} {
		list := s.get("popular", fmt.Sprint("g", group))[0].Array()
		if len(list) != length {
			s.t.Fatalf("list %d has %d items, not %d", group, len(list), length)
		}
		for place, item := range list {
			want := t.record(t.rows - (place+1)*groups + group)
			if item.Get("id").Str != want["item"] {
				s.t.Fatalf("list %d has %s in place %d, not %v", group, item.Raw, place, want)
			}
		}
	}
}

// loadTags measures a first sync and a comparison of source and target.
func (s *site) loadTags(from source, t table, more string) {
	fields := t.columns[2:]
	s.connections = append(s.connections, fmt.Sprintf("elasticsearch: %q", "http://"+stacktest.Address(s.t, localstack.Elasticsearch)))
	s.pipeline("tags", "kind: tags, source: %s, key: id, tags: bio, fields: [%s], %s", from(s, "tags", t), strings.Join(fields, ", "), more)
	s.start(*feeder, "worker")
	s.measure(func() {
		s.publish("tags", t.rows)
		s.finish(receipt.Matches, "reconcile", "tags")
	})
	s.expect("tags", t, fields...)
}

// loadRules measures the pull that a worker makes when it starts, and a second one that finds nothing new.
func (s *site) loadRules(from source, n int) {
	t := rules(n, 0, "block", "boost")
	s.pipeline("editorial", "kind: rules, source: %s", from(s, "editorial", t))
	s.measure(func() {
		s.start(*feeder, "worker")
		s.awaitRules(0)
		s.finish(receipt.Unchanged, "run", "editorial")
	})
	s.expect("editorial", t, "action", "item")
}
