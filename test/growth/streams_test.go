package growth

import (
	"io"
	"strconv"
	"strings"
	"time"

	"feeder/internal/config"
	"feeder/internal/kafka"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/site/stores"
)

func streamCases() []benchmark {
	streams := flat{memory: true}
	return []benchmark{
		{"events-kafka-rows", 40_000, streams, func(s *site, n int) { s.countTopic(n, n/10, 1, 4) }},
		{"events-kafka-columns", 20, streams, func(s *site, n int) { s.countTopic(4000, 400, n, 1) }},
		{"events-csv-rows", 20_000, streams, func(s *site, n int) { s.countFolders(n, n/10, n) }},
		{"events-csv-parts", 120, streams, func(s *site, n int) { s.countFolders(20*n, 20, 20) }},
		{"rules-kafka-rules", 3000, streams, (*site).applyChanges},
	}
}

// topic makes a topic of the site's name, with a message for each row.
func (s *site) topic(t table, partitions int) {
	const batch = 5000
	address := stacktest.Address(s.t, localstack.Kafka)
	s.connections = append(s.connections, "kafka: "+address)
	client := kafka.New(kafka.Options{Brokers: []string{address}})
	defer client.Close()
	s.check(client.CreateTopic(s.ctx, s.name, partitions))
	for from := 0; from < t.rows; from += batch {
		var records []kafka.Record
		for i := from; i < min(from+batch, t.rows); i++ {
			records = append(records, kafka.Record{Key: []byte(strconv.Itoa(i)), Value: s.encode(t.record(i))})
		}
		s.check(client.Produce(s.ctx, s.name, records...))
	}
}

// stores opens a pipeline's stores, to learn cheaply how far a worker has got.
func (s *site) stores(name string) stores.Pipeline {
	cfg, err := config.Load(s.configure("feeder.yaml"))
	s.check(err)
	p, err := cfg.Pipeline(name)
	s.check(err)
	all := stores.Open(cfg, io.Discard)
	s.t.Cleanup(func() { all.Close() })
	opened, err := all.Of(s.ctx, p)
	s.check(err)
	return opened
}

func lastWholeHour() time.Time { return time.Now().UTC().Truncate(time.Hour).Add(-time.Hour) }

// addCounters adds a pipeline whose baseline has one user, whom no event names.
func (s *site) addCounters(events table, from string) {
	sums := events.columns[3:]
	day := "users/dt=" + time.Now().UTC().AddDate(0, 0, -2).Format(time.DateOnly)
	inParts(1, csvFile)(s, day, users(1, len(sums), 2).slice(-1, 0))
	s.pipeline("users", "kind: features, source: {file: users/dt=*}, key: id, realtime: {source: %s, time: at, id: event, sum: [%s]}",
		from, strings.Join(sums, ", "))
}

func (s *site) expectSums(events table, people int) {
	sums := events.columns[3:]
	s.expect("users", table{events.columns[2:], people, func(i int) []any {
		row := []any{i}
		for range sums {
			row = append(row, events.rows/people)
		}
		return row
	}}, sums...)
}

// countTopic measures a worker that starts with all the events waiting.
func (s *site) countTopic(n, people, sums, partitions int) {
	events := clicks(n, people, sums, lastWholeHour())
	s.topic(events, partitions)
	s.addCounters(events, "{kafka: "+s.name+"}")
	s.start(*feeder, "worker")
	store := s.stores("users").Features
	s.measure(func() {
		s.publish("users", 1)
		s.until("the events are counted", func() bool {
			progress, err := store.Progress(s.ctx)
			s.check(err)
			var read int64
			for _, part := range progress {
				read += part.Offset
			}
			return read == int64(n)
		})
	})
	s.expectSums(events, people)
}

// countFolders puts an hour's events into twelve partitions, whose files have at most partRows each.
func (s *site) countFolders(n, people, partRows int) {
	const partitions = 12
	start := lastWholeHour()
	events := clicks(n, people, 1, start)
	for p := range partitions {
		name := "events/t=" + start.Add(time.Duration(p)*time.Hour/partitions).Format("2006-01-02-15-04")
		inParts(partRows, csvFile)(s, name, events.slice(p*n/partitions, (p+1)*n/partitions))
	}
	s.addCounters(events, "{file: events/t=*}")
	s.load("users", 1)
	s.expectSums(events, people)
}

// awaitRules waits for the first pull, and for so many messages of the topic.
func (s *site) awaitRules(messages int) {
	store := s.stores("editorial").Rules
	s.until("the rules are stored", func() bool {
		progress, err := store.Progress(s.ctx)
		s.check(err)
		var read int64
		for _, part := range progress.Parts {
			read += part.Next
		}
		return progress.Reconciled > 0 && read == int64(messages)
	})
}

func (s *site) applyChanges(n int) {
	changes := rules(n, 1, "block")
	s.topic(changes, 4)
	s.pipeline("editorial", "kind: rules, source: %s, changes: {kafka: %s}", csvFile(s, "editorial", rules(1, 0, "block")), s.name)
	s.measure(func() {
		s.start(*feeder, "worker")
		s.awaitRules(n)
	})
	s.expect("editorial", changes, "action", "item")
}
