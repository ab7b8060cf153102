package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"feeder/internal/featureapi"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/serving/api"
	"feeder/test/load"
	"feeder/test/shop"
)

const (
	shopUsers = 2000
	// maxServeRatio bounds a recommendation's median against the bare client's.
	maxServeRatio = 1.5
	// recommendRate is the load at which the two are compared.
	recommendRate = 20
	roundTime     = 4 * time.Second
	// A rate is kept up with while its 99th percentile is under keptUp.
	keptUp = 250 * time.Millisecond
)

// serving measures feeder-serve under open-loop load, and a recommendation beside a bare client that makes its store calls.
func (b *bench) serving(ctx context.Context, items, rounds int) error {
	server := stacktest.FullMilvus()
	b.stack.Extra = append(b.stack.Extra, server)
	up, err := b.stack.Up(ctx, localstack.Elasticsearch, server.Service)
	if err != nil {
		return err
	}
	b.elastic = "http://" + up[0].Address
	config := fmt.Sprintf("  elasticsearch: %s\n  milvus: %s\nsite: shop\n%s%s  explain: true\n",
		b.elastic, up[1].Address, shop.Pipelines, shop.Serving)
	if err := errors.Join(b.configure(config), shop.Write(b.dir, items, shopUsers)); err != nil {
		return err
	}
	for _, name := range shop.Names() {
		run := exec.CommandContext(ctx, *feeder, "run", name, "--worker", "-c", b.configPath())
		if _, _, err := measure(run); err != nil {
			return err
		}
	}
	bare, err := b.newBareFunnel(ctx, up[1].Address)
	if err != nil {
		return err
	}
	defer bare.milvus.Close()

	fmt.Printf("\nServing %s items, on %d cores\n\n", humanize.Comma(int64(items)), runtime.NumCPU())
	s := servingRun{items: items, table: tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	fmt.Fprintln(s.table, "\trequests/s\tp50\tp99\thighest requests/s")
	err = b.withServer(ctx, config+"  cache: false\n", func(url string) error { return s.uncached(ctx, url, bare, rounds) })
	if err == nil {
		err = b.withServer(ctx, config, func(url string) error { return s.cached(ctx, url) })
	}
	if err = errors.Join(err, s.table.Flush()); err != nil {
		return err
	}
	fmt.Printf("\n%s\n", &s.stages)
	return atMost("median against the bare client", s.ratio, maxServeRatio)
}

func (b *bench) withServer(ctx context.Context, config string, run func(url string) error) error {
	if err := b.configure(config); err != nil {
		return err
	}
	return b.whileListening(ctx, exec.CommandContext(ctx, *feeder+"-serve", "--listen", "0", "-c", b.configPath()), run)
}

// whileListening starts a server, and gives run the address that it logs.
func (b *bench) whileListening(ctx context.Context, server *exec.Cmd, run func(url string) error) error {
	log, err := os.CreateTemp(b.dir, "server-*.log")
	if err != nil {
		return err
	}
	defer log.Close()
	server.Stdout, server.Stderr = log, log
	if server.Start() != nil {
		return fmt.Errorf("%s cannot be started", server)
	}
	defer func() { _, _ = server.Process.Signal(syscall.SIGTERM), server.Wait() }()
	starting, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var text, url []byte
	if err := until(starting, func() (_ bool, err error) {
		text, err = os.ReadFile(log.Name())
		url = regexp.MustCompile(`http://127\.0\.0\.1:[1-9]\d*`).Find(text)
		return url != nil, err
	}); err != nil {
		return fmt.Errorf("%w\n%s", err, text)
	}
	return run(string(url))
}

type servingRun struct {
	items  int
	table  *tabwriter.Writer
	stages strings.Builder
	ratio  float64
}

// A call is request number n.
type call = func(n int) error

func (s *servingRun) uncached(ctx context.Context, url string, bare *bareFunnel, rounds int) error {
	for _, entities := range []int{1, 100} {
		if err := s.saturate(ctx, fmt.Sprintf("features, %d at a time", entities), 200, s.features(url, entities)); err != nil {
			return err
		}
	}
	calls, times := []call{func(n int) error { return bare.recommend(ctx, n) }, recommend(url)}, [2][]time.Duration{}
	// The first rounds only warm the servers up.
	for round := -4; round < rounds; round++ {
		for i, c := range calls {
			took, err := drive(ctx, recommendRate, c)
			if round >= 0 {
				times[i] = append(times[i], took...)
				if err != nil {
					return err
				}
			}
		}
	}
	s.row("the store calls of a recommendation, bare", recommendRate, times[0], "")
	s.row("recommend, no caches", recommendRate, times[1], "")
	s.ratio = float64(load.Percentile(times[1], 50)) / float64(load.Percentile(times[0], 50))
	return errors.Join(s.explain(url, "no caches"), s.saturate(ctx, "recommend, no caches", recommendRate, recommend(url)))
}

func (s *servingRun) cached(ctx context.Context, url string) error {
	// Twice, as the over-fetch settles during the first pass.
	for n := range 2 * shopUsers {
		if err := recommend(url)(n); err != nil {
			return err
		}
	}
	return errors.Join(s.explain(url, "warm caches"), s.saturate(ctx, "recommend, warm caches", 100, recommend(url)))
}

func (s *servingRun) features(url string, entities int) call {
	return func(int) error {
		request := featureapi.Request{Pipeline: "items"}
		for range entities {
			request.Keys = append(request.Keys, featureapi.Key(fmt.Sprint(rand.IntN(s.items))))
		}
		body, err := json.Marshal(request)
		if err == nil {
			body, err = load.Send(http.MethodPost, url+featureapi.Path, body)
		}
		if found := strings.Count(string(body), `"found":true`); err == nil && found != entities {
			err = fmt.Errorf("%d of %d entities were found", found, entities)
		}
		return err
	}
}

func ask(url string, n int, explain bool) (page api.Response, err error) {
	body, err := load.Send(http.MethodPost, url+api.Path, fmt.Appendf(nil, `{"user":"%d","explain":%t}`, n%shopUsers, explain))
	if err == nil {
		err = json.Unmarshal(body, &page)
	}
	if err == nil && (page.Step != api.Normal || len(page.Items) != api.DefaultCount) {
		err = fmt.Errorf("an answer had %d items on the step %s: %s", len(page.Items), page.Step, page.Reasons)
	}
	return page, err
}

func recommend(url string) call {
	return func(n int) error {
		_, err := ask(url, n, false)
		return err
	}
}

// drive returns each call's time from when it was due. Every drive goes on with other numbers.
func drive(ctx context.Context, perSecond float64, c call) (times []time.Duration, failed error) {
	round, cancel := context.WithTimeout(ctx, roundTime)
	defer cancel()
	var mu sync.Mutex
	first := rand.IntN(shopUsers)
	load.Open(round, perSecond, func(n int, due time.Time) {
		err := c(first + n)
		took := time.Since(due)
		mu.Lock()
		defer mu.Unlock()
		// A server that has fallen this far behind needs no more load to show it.
		times = append(times, took)
		if err != nil || took > 4*keptUp {
			failed = errors.Join(err, errBehind)
			cancel()
		}
	})
	return times, errors.Join(failed, ctx.Err())
}

var errBehind = errors.New("the server did not keep up")

// saturate raises the rate by a quarter until it is not kept up with, and reports the times at half of the last that was.
func (s *servingRun) saturate(ctx context.Context, name string, perSecond float64, c call) error {
	highest := 0.0
	for ; ; perSecond *= 1.25 {
		if times, err := drive(ctx, perSecond, c); err != nil || load.Percentile(times, 99) > keptUp {
			if highest == 0 {
				return fmt.Errorf("%s at %g a second: %w", name, perSecond, errors.Join(err, errBehind))
			}
			break
		}
		highest = perSecond
	}
	// The ladder takes a while to return from an overload.
	time.Sleep(roundTime)
	times, err := drive(ctx, highest/2, c)
	s.row(name, highest/2, times, humanize.Comma(int64(highest)))
	return err
}

func (s *servingRun) row(name string, perSecond float64, times []time.Duration, highest string) {
	fmt.Fprintf(s.table, "%s\t%s\t%s\t%s\t%s\n", name, humanize.Comma(int64(perSecond)),
		load.Percentile(times, 50).Round(10*time.Microsecond), load.Percentile(times, 99).Round(10*time.Microsecond), highest)
}

// explain notes each stage's median time and last count, by the server's own account.
func (s *servingRun) explain(url, name string) error {
	var last []api.StageReport
	times := map[api.Stage][]time.Duration{}
	for n := range 200 {
		page, err := ask(url, n, true)
		if err != nil {
			return err
		}
		last = page.Explain.Stages
		for _, stage := range last {
			times[stage.Stage] = append(times[stage.Stage], time.Duration(stage.Milliseconds*float64(time.Millisecond)))
		}
	}
	fmt.Fprintf(&s.stages, "stages, %s:", name)
	for _, stage := range last {
		fmt.Fprintf(&s.stages, "  %s %s (%d)", stage.Stage, load.Percentile(times[stage.Stage], 50).Round(time.Microsecond), stage.Count)
	}
	s.stages.WriteString("\n")
	return nil
}
