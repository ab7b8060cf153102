// Package demo is the tour. It runs the real commands on generated data, and fails if one does not do as told.
package demo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"feeder/internal/config"
	"feeder/internal/featureapi"
	"feeder/serving"
)

// Tour runs the demo.
type Tour struct {
	// Dir is where the config and the data are written.
	Dir string
	Out io.Writer
	// Feeder runs the feeder command, and returns its exit code.
	Feeder func(ctx context.Context, args []string, out io.Writer) int

	config, url string
	cfg         *config.Config
	// err is the first failure. Once it is set, the steps do nothing.
	err error
}

// Run takes the tour.
func (t *Tour) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := t.start(ctx); err != nil {
		return err
	}
	today := time.Now().UTC().Truncate(24 * time.Hour)
	t.features(ctx, today.AddDate(0, 0, -2), today.AddDate(0, 0, -1))
	t.tags(ctx, today.AddDate(0, 0, -1))
	t.catalogue(ctx)
	t.takedown(ctx)
	t.feeder(ctx, 0, "status")
	t.say("The config and data are in " + t.Dir + ". The servers keep running until: feeder down")
	t.feeder(ctx, 0, "up", "--status", "temporal", "redis", "elasticsearch", "milvus", "kafka")
	return t.err
}

// features publishes a day, shows a truncated one being held, publishes a good one, and rolls it back.
func (t *Tour) features(ctx context.Context, first, second time.Time) {
	t.land("A nightly job has written 20,000 users. Publish them.", first, 20_000)
	t.feeder(ctx, 0, "run", "users")
	t.say("Read one back over HTTP.")
	original := t.read(ctx)

	t.land("The next night the job dies early, and still marks its 6,000 rows as complete.", second, 6_000)
	t.feeder(ctx, 3, "run", "users")
	t.say("Readers still get the first day.")
	t.expect(t.read(ctx) == original, "the held version changed what readers see")

	t.land("The job is run again, properly. The good version takes the place of the held one.", second, 20_400)
	t.feeder(ctx, 0, "run", "users")
	t.expect(t.read(ctx) != original, "readers do not see the new version")

	t.say("Suppose that it hurts the model all the same. Roll it back.")
	t.feeder(ctx, 0, "rollback", "users")
	t.expect(t.read(ctx) == original, "readers do not see the first version again")
	t.feeder(ctx, 0, "versions", "users")
}

// tags shows a row arriving that a cursor on the wall clock would have passed for good.
func (t *Tour) tags(ctx context.Context, day time.Time) {
	t.say("Now tags, into Elasticsearch. A copy of the content table has changes up to 10:05 yesterday.")
	t.err = cmp.Or(t.err, writeMovies(t.Dir, day, false))
	t.feeder(ctx, 0, "run", "movie-tags")
	t.say("A run that finds nothing new leaves the cursor at 10:05, whatever the clock says.")
	t.feeder(ctx, 0, "run", "movie-tags")
	t.say("Film 3 was changed at 10:00, and reaches the copy only now.")
	t.err = cmp.Or(t.err, writeMovies(t.Dir, day, true))
	t.feeder(ctx, 0, "run", "movie-tags")
	t.expect(strings.Contains(t.feeder(ctx, 0, "get", "movie-tags", "3"), "Documentary"), "the late row did not arrive")
}

// catalogue publishes a vector index and popularity lists from one file.
func (t *Tour) catalogue(ctx context.Context) {
	t.say("A training job has written embeddings for 600 films. Index them in Milvus, check recall, and switch.")
	t.err = cmp.Or(t.err, writeCatalogue(t.Dir, 600))
	t.feeder(ctx, 0, "run", "movie-vectors")
	t.expect(strings.Contains(t.feeder(ctx, 0, "get", "movie-vectors", "7"), "embedding"), "film 7 has no vector")
	t.say("The same file has play counts. Publish the top five of each genre to Redis.")
	t.feeder(ctx, 0, "run", "popular")
	t.expect(strings.Contains(t.feeder(ctx, 0, "get", "popular", "Comedy"), "\n  5  "), "there is no list of five comedies")
}

// start writes the config, and serves it until ctx ends.
func (t *Tour) start(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	t.config, t.url = filepath.Join(t.Dir, "feeder.yaml"), "http://"+listener.Addr().String()
	text := fmt.Sprintf(configText, filepath.Base(t.Dir), t.url)
	if err := os.WriteFile(t.config, []byte(text), 0o666); err != nil {
		return err
	}
	t.say("This is the whole config.")
	fmt.Fprintln(t.Out, text)
	if t.cfg, err = config.Load(t.config); err != nil {
		return err
	}
	server, err := serving.New(ctx, t.cfg, serving.All, t.Out)
	if err != nil {
		return err
	}
	go func() {
		defer server.Close()
		_ = server.Serve(ctx, listener) // a failure shows in the next read
	}()
	return nil
}

func (t *Tour) say(text string) {
	if t.err == nil {
		fmt.Fprintf(t.Out, "\n# %s\n", text)
	}
}

func (t *Tour) expect(ok bool, otherwise string) {
	if t.err == nil && !ok {
		t.err = errors.New("demo: " + otherwise)
	}
}

func (t *Tour) land(story string, day time.Time, users int) {
	if t.say(story); t.err == nil {
		t.err = writeDay(t.Dir, day, users)
	}
}

func (t *Tour) feeder(ctx context.Context, want int, args ...string) (output string) {
	if t.err != nil {
		return ""
	}
	command := "feeder " + strings.Join(args, " ")
	fmt.Fprintln(t.Out, "$", command)
	var shown strings.Builder
	code := t.Feeder(ctx, append(args, "-c", t.config), io.MultiWriter(t.Out, &shown))
	t.expect(code == want, fmt.Sprintf("%s ended with code %d, not %d", command, code, want))
	return shown.String()
}

// read shows one user, and returns the whole answer.
func (t *Tour) read(ctx context.Context) string {
	if t.err != nil {
		return ""
	}
	fmt.Fprintf(t.Out, "$ curl -d '{\"pipeline\":\"users\",\"keys\":[\"7\"]}' %s%s\n", t.url, featureapi.Path)
	response, err := featureapi.Ask(ctx, t.url, featureapi.Request{Pipeline: "users", Keys: []featureapi.Key{"7"}})
	answer, encodingErr := json.Marshal(response)
	if t.err = errors.Join(err, encodingErr); t.err == nil {
		fmt.Fprintln(t.Out, string(answer))
		t.expect(response.Results[0].Found, "user 7 is not found")
	}
	return string(answer)
}
