// Package compat holds each release to what earlier ones stored and answered. docs/reference/stability.md says how to add a release.
package compat

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/tidwall/gjson"

	"feeder/internal/cli"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/test/load"
	"feeder/test/program"
)

var record = flag.String("record", "", "publish the site in this `folder` under testdata, and save what that stores and answers")

func TestMain(m *testing.M) { os.Exit(program.Main(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A site is a release's files, on a Redis of its own. It keeps its name, which is in all that is stored.
type site struct {
	t            *testing.T
	release, dir string
	redis        *redis.Client
}

func newSite(t *testing.T, release string) site {
	t.Helper()
	s := site{t: t, release: release, dir: t.TempDir()}
	s.redis = redis.NewClient(&redis.Options{Addr: stacktest.Redis(t, stacktest.Private(t), localstack.Redis, stacktest.RedisVersion)})
	t.Cleanup(func() { _ = s.redis.Close() })
	must(t, os.CopyFS(s.dir, os.DirFS(filepath.Join(release, "site"))))
	config, err := os.ReadFile(filepath.Join(s.dir, "feeder.yaml"))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(s.dir, "feeder.yaml"), fmt.Appendf(config, "connections: {temporal: %q, redis: %q, elasticsearch: 'http://%s', milvus: %q}\n",
		stacktest.Address(t, localstack.Temporal), s.redis.Options().Addr, stacktest.Address(t, localstack.Elasticsearch), stacktest.Address(t, localstack.Milvus)), 0o600))
	s.dropIndices()
	s.dropCollections()
	s.dropMemories()
	return s
}

func (s site) feeder(wantCode int, line string) string {
	s.t.Helper()
	var out bytes.Buffer
	errors, err := os.CreateTemp(s.t.TempDir(), "")
	must(s.t, err)
	defer errors.Close()
	code := cli.Main(s.t.Context(), append(strings.Fields(line), "--json", "-c", filepath.Join(s.dir, "feeder.yaml")), &out, errors)
	said, _ := os.ReadFile(errors.Name())
	if code != wantCode {
		s.t.Fatalf("feeder %s: exit code %d, want %d\n%s%s", line, code, wantCode, &out, said)
	}
	if code != 0 {
		out.Write(said)
	}
	return out.String()
}

func (s site) expect(line string, parts ...string) {
	s.t.Helper()
	output := s.feeder(0, line)
	for _, part := range parts {
		if !strings.Contains(output, part) {
			s.t.Errorf("feeder %s lacks %s:\n%s", line, part, output)
		}
	}
}

// listen returns once the program is ready. What it returns also stops it.
func (s site) listen(name string, args ...string) (url string, stop func()) {
	s.t.Helper()
	address := stacktest.FreeAddress(s.t)
	cmd := program.Command(s.t, name, s.dir, append(args, "--listen", address)...)
	cmd.Stderr = s.t.Output()
	must(s.t, cmd.Start())
	stop = func() { _, _ = cmd.Process.Signal(os.Interrupt), cmd.Wait() }
	s.t.Cleanup(stop)
	testwait.Until(s.t, name+" is ready", func() bool {
		_, err := load.Send(http.MethodGet, "http://"+address+"/readyz", nil)
		return err == nil
	})
	return "http://" + address, stop
}

// An exchange is a command or a request, and its answer. A command's lines are given as a list.
type exchange struct {
	Command string          `json:"command,omitempty"`
	Path    string          `json:"path,omitempty"`
	Request json.RawMessage `json:"request,omitempty"`
	Answer  json.RawMessage `json:"answer"`
}

func (s site) ask(url string, e exchange) json.RawMessage {
	s.t.Helper()
	if e.Command != "" {
		return json.RawMessage("[" + strings.ReplaceAll(strings.TrimSpace(s.feeder(0, e.Command)), "\n", ",") + "]")
	}
	answer, err := load.Send(http.MethodPost, url+e.Path, e.Request)
	must(s.t, err)
	return answer
}

// unsteady matches the fields that follow the clock or chance. They must only be there.
var unsteady = regexp.MustCompile(`(_seconds|\.next_page)$`)

// compare lets an answer have more fields than it had.
func compare(t *testing.T, path string, got, want gjson.Result) {
	t.Helper()
	switch {
	case !got.Exists() || got.Type != want.Type || want.IsArray() && len(got.Array()) != len(want.Array()):
		t.Errorf("%s is %.300s, and was %.300s", path, got.Raw, want.Raw)
	case want.IsObject():
		for key, value := range want.Map() {
			compare(t, path+"."+key, got.Map()[key], value)
		}
	case want.IsArray():
		for i, value := range want.Array() {
			compare(t, fmt.Sprint(path, ".", i), got.Array()[i], value)
		}
	case got.String() != want.String() && !unsteady.MatchString(path):
		t.Errorf("%s is %s, and was %s", path, got.Raw, want.Raw)
	}
}

func TestWhatEachReleaseStoredStillOpens(t *testing.T) {
	releases, _ := filepath.Glob("testdata/*")
	for _, release := range releases {
		t.Run(filepath.Base(release), func(t *testing.T) {
			s := newSite(t, release)
			s.restore()

			// With no server behind it, the pumpkin has only its files.
			pumpkin, stop := s.listen(program.Pumpkin, "--upstream", "http://"+stacktest.FreeAddress(t))
			page := gjson.ParseBytes(s.ask(pumpkin, exchange{Path: "/v1/recommend", Request: []byte(`{}`)}))
			stop()
			if page.Get("items.#").Int() != 9 || page.Get(`items.#(id=="104")`).Exists() {
				t.Errorf("the pumpkin should have all films but the blocked one: %s", page)
			}
			url, _ := s.listen(program.Serve)
			for _, e := range read[[]exchange](s, "exchanges.json") {
				compare(t, e.Command+e.Path, gjson.ParseBytes(s.ask(url, e)), gjson.ParseBytes(e.Answer))
			}

			// Work goes on from there: the cursor holds, no event counts again, and each version can go live.
			s.expect("run movie-tags --worker", `"outcome":"unchanged"`, `"from":"2026-02-27`)
			s.expect("run editorial --worker", `"outcome":"unchanged"`)
			s.expect("approve users --worker", `"outcome":"published"`)
			s.expect("get users 1", `"age":33`, `"clicks":15`)
			s.expect("rollback users --worker", `"outcome":"rolled_back"`)
			s.expect("get users 1", `"age":32`, `"clicks":15`)
			for _, name := range []string{"movie-vectors", "popular"} {
				s.expect("reconcile "+name+" --worker", `"outcome":"matches"`)
				s.expect("run "+name+" --worker --republish", `"outcome":"published"`)
			}
		})
	}
}

func TestNewerFormatsAreRefused(t *testing.T) {
	s, ctx := newSite(t, "testdata/1"), t.Context()
	s.restore()
	const prefix = "feeder:compat:"
	for command, key := range map[string]string{
		"get users 1": "features:users:catalog", "get popular all": "lists:popular:catalog", "get movie-vectors 101": "vectors:movie-vectors:catalog",
		"get editorial licence-ended": "rules:{editorial}:meta", "run popular --worker": "ledger:{popular}:lease", "dlq drop users": "ledger:{users}:lease",
	} {
		must(t, s.redis.HSet(ctx, prefix+key, "format", 99).Err())
		before := s.dumpRedis()
		if said := s.feeder(1, command); !strings.Contains(said, "format") || !strings.Contains(said, "upgrade") {
			t.Errorf("with a newer %s, feeder %s says: %s", key, command, said)
		}
		if !slices.EqualFunc(s.dumpRedis(), before, slices.Equal) {
			t.Errorf("with a newer %s, feeder %s changed what is stored", key, command)
		}
		must(t, s.redis.HSet(ctx, prefix+key, "format", 1).Err())
	}
	const cursor = prefix + "ledger:{movie-tags}:cursor"
	must(t, s.redis.Set(ctx, cursor, strings.Replace(s.redis.Get(ctx, cursor).Val(), `"format":1`, `"format":99`, 1), 0).Err())
	if said := s.feeder(1, "cursor show movie-tags"); !strings.Contains(said, "format 99") {
		t.Errorf("with a newer cursor: %s", said)
	}
}
