package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"feeder/internal/localstack"
	"feeder/test/load"
)

const (
	minWriteRatio = 0.9
	alias         = "feeder.default.movies"
	bareIndex     = "bare"
	// The bare loop sends as many documents at a time, and as many requests at once, as Feeder does.
	bulkDocuments, bulksInFlight = 2000, 3
)

// tags measures the write step of a first load beside a bare bulk loop with the same documents and mapping.
func (b *bench) tags(ctx context.Context, rows, rounds int) error {
	up, err := b.stack.Up(ctx, localstack.Elasticsearch)
	if err != nil {
		return err
	}
	b.elastic = "http://" + up[0].Address
	if err := b.configure(fmt.Sprintf(tagsConfig, b.elastic)); err != nil {
		return err
	}
	var loads [2]measurement
	// These two loads also warm the server up.
	for i, n := range []int{rows / 4, rows} {
		if err := writeMovies(filepath.Join(b.dir, "movies.csv"), n); err != nil {
			return err
		}
		if loads[i], err = b.sync(ctx, n); err != nil {
			return err
		}
	}
	mapping, err := b.copyDocuments()
	if err != nil {
		return err
	}
	bare, write, err := alternate(rounds,
		func() (measurement, error) { return b.bulkLoop(mapping, rows) },
		func() (measurement, error) { return b.sync(ctx, rows) })
	if err != nil {
		return err
	}
	whole := write
	whole.took = write.whole
	return report(humanize.Comma(int64(rows))+" documents from CSV to Elasticsearch", minWriteRatio,
		bare.named("bare bulk loop"), write.named("feeder's write step"), whole.named("the whole of feeder run"),
		loads[0].named("the write step on a quarter, cold"))
}

func writeMovies(path string, rows int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out, random := bufio.NewWriter(file), rand.New(rand.NewPCG(3, 4))
	n, start := random.IntN, time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	fmt.Fprintln(out, "id,genres,keywords,year,studio,updated_at")
	for id := range rows {
		fmt.Fprintf(out, "%d,g%d|g%d,k%d|k%d|k%d|k%d|k%d,%d,s%d,%s\n", id, n(20), n(20), n(5000), n(5000), n(5000), n(5000), n(5000),
			1950+n(75), n(300), start.Add(time.Duration(id)*time.Second).Format(time.RFC3339))
	}
	return errors.Join(out.Flush(), file.Close())
}

func (b *bench) ask(method, path string, body []byte) (gjson.Result, error) {
	answer, err := load.Send(method, b.elastic+path, body)
	return gjson.ParseBytes(answer), err
}

func (b *bench) dropIndices() error {
	indices, err := b.ask(http.MethodGet, "/_alias", nil)
	for name := range indices.ForEach {
		_, failure := b.ask(http.MethodDelete, "/"+name.Str, nil)
		err = errors.Join(err, failure)
	}
	return err
}

// sync makes a first load. The time is that of its write steps as the workflow saw them, scheduling included.
func (b *bench) sync(ctx context.Context, rows int) (measurement, error) {
	if err := errors.Join(b.dropIndices(), b.redis.FlushAll(ctx).Err()); err != nil {
		return measurement{}, err
	}
	m, r, err := b.run(ctx, "movies", rows)
	if err == nil {
		m.whole, m.took = m.took, time.Duration(r.Window.WriteSeconds*float64(time.Second))
	}
	return m, err
}

func (b *bench) bulkFile(n int) string { return filepath.Join(b.dir, fmt.Sprint("bulk-", n)) }

// copyDocuments saves what Feeder wrote as ready-made bulk requests, and returns the index's mapping.
func (b *bench) copyDocuments() (string, error) {
	for n, after := 0, `[""]`; ; n++ {
		query := fmt.Appendf(nil, `{"size":%d,"sort":["_feeder.key"],"search_after":%s}`, bulkDocuments, after)
		page, err := b.ask(http.MethodPost, "/"+alias+"/_search", query)
		if err != nil {
			return "", err
		}
		var body []byte
		for _, hit := range page.Get("hits.hits").Array() {
			body = fmt.Appendf(body, `{"index":{"_id":%s,"version":1,"version_type":"external_gte"}}`+"\n%s\n",
				hit.Get("_id").Raw, hit.Get("_source").Raw)
			after = hit.Get("sort").Raw
		}
		if body == nil {
			mapping, err := b.ask(http.MethodGet, "/"+alias+"/_mapping", nil)
			return mapping.Get("*.mappings").Raw, err
		}
		if err := os.WriteFile(b.bulkFile(n), body, 0o600); err != nil {
			return "", err
		}
	}
}

// bulkLoop has nothing to encode, and asks only whether there were errors.
func (b *bench) bulkLoop(mapping string, rows int) (measurement, error) {
	if err := b.dropIndices(); err != nil {
		return measurement{}, err
	}
	definition := `{"settings":{"auto_expand_replicas":"0-1"},"mappings":` + mapping + `}`
	if _, err := b.ask(http.MethodPut, "/"+bareIndex, []byte(definition)); err != nil {
		return measurement{}, err
	}
	var group errgroup.Group
	group.SetLimit(bulksInFlight)
	start := time.Now()
	for n := 0; n*bulkDocuments < rows; n++ {
		group.Go(func() error {
			body, err := os.ReadFile(b.bulkFile(n))
			if err != nil {
				return err
			}
			reply, err := b.ask(http.MethodPost, "/"+bareIndex+"/_bulk?filter_path=errors", body)
			if reply.Get("errors").Bool() {
				return errors.New("the bare loop had documents refused")
			}
			return err
		})
	}
	err := group.Wait()
	return measurement{rows: rows, took: time.Since(start)}, err
}
