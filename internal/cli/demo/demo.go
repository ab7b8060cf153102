// Package demo is the tour. It runs the real commands and the real server, and fails if one does not do as told.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"

	"feeder/console"
	"feeder/internal/cli/demo/movielens"
	"feeder/internal/config"
	"feeder/serving"
	"feeder/serving/api"
)

// Tour runs the demo.
type Tour struct {
	// Dir is where the config and the data are written.
	Dir string
	// Out takes the story, and Progress the commands' standard error.
	Out, Progress io.Writer
	// Feeder runs the feeder command, and returns its exit code.
	Feeder func(ctx context.Context, args []string, stdout, stderr io.Writer) int
	// Serve is how the user would call feeder-serve.
	Serve string
	// MovieLens, if set, takes the place of the generated data.
	MovieLens *movielens.Data
	// Stay keeps the site running after the tour, until the context ends.
	Stay bool

	cfg *config.Config
	url string
	// services are in the order in which they were started.
	services []service
	// err is the first failure. Once it is set, the steps do nothing.
	err error
}

// A story is what differs between the tours. Each has the pipelines movies, with a column title, and editorial.
type story struct {
	// config is a format, of the site and the server's URL.
	config string
	// publish runs every pipeline but editorial, and writes that one's snapshot.
	publish func(context.Context)
	// judge, which may be nil, runs before the takedown changes what is served.
	judge func(context.Context)
	// trouble and upstream, which may be nil, are for a tour that stays. One raises an alert, and the other writes a minute's data.
	trouble  func(context.Context)
	upstream func() error
	// user is one who has features. The traffic comes from the users 1 to users, and from visitors.
	user  string
	users int
}

// Run takes the tour.
func (t *Tour) Run(ctx context.Context) error {
	defer t.stopServices()
	s := t.generatedStory()
	if t.MovieLens != nil {
		s = t.movieLensStory()
	}

	t.do(func() error { return t.start(ctx, s.config) })
	s.publish(ctx)
	t.follow(ctx)
	t.feeder(ctx, 0, "status")
	first := t.recommendations(ctx, s.user)
	if s.judge != nil {
		s.judge(ctx)
	}
	t.takedown(ctx, s.user, first)
	if t.Stay && t.err == nil {
		t.stay(ctx, s)
	}
	t.farewell(context.WithoutCancel(ctx), s.user)
	return t.err
}

// start writes the config, and serves it.
func (t *Tour) start(ctx context.Context, format string) (err error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			listener.Close()
		}
	}()
	t.url = "http://" + listener.Addr().String()
	text := fmt.Sprintf(format, filepath.Base(t.Dir), t.url)
	t.say("This is the whole config.")
	fmt.Fprint(t.Out, text)
	if err := os.WriteFile(t.configPath(), []byte(text), 0o666); err != nil {
		return err
	}
	if t.cfg, err = config.Load(t.configPath()); err != nil {
		return err
	}
	server, err := serving.New(context.WithoutCancel(ctx), t.cfg, serving.All, t.Progress)
	if err != nil {
		return err
	}
	t.launch(ctx, "serving", func(ctx context.Context) {
		defer server.Close()
		_ = server.Serve(ctx, listener) // a failure shows in the next read
	})
	return nil
}

func (t *Tour) configPath() string { return filepath.Join(t.Dir, "feeder.yaml") }

func (t *Tour) farewell(ctx context.Context, user string) {
	t.say("The local servers keep running until: feeder down")
	t.feeder(ctx, 0, "up", "--status", "temporal", "redis", "elasticsearch", "milvus", "kafka")
	t.say("The tour is over, and its data stays published. To ask for yourself, with no worker running:")
	t.print("%s -c %s --listen %s &", t.Serve, quoted(t.configPath()), strings.TrimPrefix(t.url, "http://"))
	t.print("%s", t.curl(api.Path, api.Request{User: user, Count: 3, Explain: true}))
	t.say("To look at it in a browser:")
	t.print("feeder -c %s console &", quoted(t.configPath()))
	t.print("  Console      http://%s, once it is started\n  Temporal UI  %s", console.DefaultAddress, t.temporalUI(ctx))
}

func (t *Tour) do(step func() error) {
	if t.err == nil {
		t.err = step()
	}
}

func (t *Tour) print(format string, args ...any) {
	if t.err == nil {
		fmt.Fprintf(t.Out, format+"\n", args...)
	}
}

func (t *Tour) say(format string, args ...any) { t.print("\n# "+format, args...) }

func (t *Tour) expect(ok bool, otherwise string) {
	if t.err == nil && !ok {
		t.err = errors.New("demo: " + otherwise)
	}
}

func (t *Tour) feeder(ctx context.Context, want int, args ...string) (output string) {
	if t.err != nil {
		return ""
	}
	command := "feeder " + strings.Join(args, " ")
	t.print("$ %s", command)
	var shown strings.Builder
	code := t.Feeder(ctx, append(args, "-c", t.configPath()), io.MultiWriter(t.Out, &shown), t.Progress)
	t.expect(code == want, fmt.Sprintf("%s ended with code %d, not %d", command, code, want))
	return shown.String()
}

// quoted makes text one word for a shell.
func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
