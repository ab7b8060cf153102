package test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"feeder/internal/cli"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/ops/status"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
	"feeder/serving"
	"feeder/test/program"
)

// A project is a folder with a config of one pipeline, users, on a site of its own.
type project struct {
	t         *testing.T
	dir, site string
	// target is the address of the pipeline's Redis, Elasticsearch or Milvus. The ledger always goes straight to the shared Redis.
	target string
	// kind and pipeline are the config's entry.
	kind     spec.Kind
	pipeline string
	// others are further entries, and name is the one that commands act on.
	others, name string
	// kafka, if set, is the config's connection of that name.
	kafka string
	// hasWorker says that commands need not bring their own.
	hasWorker bool
}

const fromFile, fromLake = "source: {file: users.csv}\nkey: id\n", "source: {file: lake/dt=*}\nkey: id\n"

func newProject(t *testing.T, pipeline string) *project {
	t.Helper()
	return newProjectOf(t, spec.Features, localstack.Redis, pipeline)
}

func newProjectOf(t *testing.T, kind spec.Kind, target localstack.Service, pipeline string) *project {
	t.Helper()
	t.Parallel()
	return anotherProject(t, kind, target, pipeline)
}

// anotherProject gives a test that already has a project a further one, on another site.
func anotherProject(t *testing.T, kind spec.Kind, target localstack.Service, pipeline string) *project {
	t.Helper()
	p := &project{t: t, kind: kind, name: "users", dir: t.TempDir(), site: stacktest.Site(t), target: stacktest.Address(t, target)}
	p.configure(pipeline)
	return p
}

func (p *project) configure(pipeline string) {
	p.t.Helper()
	p.pipeline = pipeline
	online, catalog := "redis://"+p.target, ""
	switch p.kind {
	case spec.Tags:
		online = "{kind: elasticsearch, url: 'http://" + p.target + "'}"
	case spec.Vectors:
		online, catalog = "{kind: milvus, address: '"+p.target+"'}", ", catalog: redis"
	default:
	}
	if p.kafka != "" {
		online += "\n  kafka: " + p.kafka
	}
	p.write("feeder.yaml", fmt.Sprintf(`site: %s
ledger: redis
connections:
  temporal: %s
  redis: %s
  online: %s
pipelines:
  users:
    kind: %s
    target: {connection: online%s}
    %s
%s`, p.site, stacktest.Address(p.t, localstack.Temporal), stacktest.Address(p.t, localstack.Redis), online, p.kind, catalog, strings.ReplaceAll(pipeline, "\n", "\n    "), p.others))
}

func (p *project) write(name, content string) {
	p.t.Helper()
	path := filepath.Join(p.dir, name)
	must(p.t, os.MkdirAll(filepath.Dir(path), 0o750))
	must(p.t, os.WriteFile(path, []byte(content), 0o600))
}

// land writes a ready partition.
func (p *project) land(day, content string) {
	p.t.Helper()
	p.write("lake/dt="+day+"/part-0.csv", content)
	p.write("lake/dt="+day+"/_SUCCESS", "")
}

// users returns a CSV of ids 1 to n, whose edition column tells which file a row came from.
func users(n int, edition string) string {
	var text strings.Builder
	text.WriteString("id,age,edition\n")
	for id := 1; id <= n; id++ {
		fmt.Fprintf(&text, "%d,%d,%s\n", id, 18+id%50, edition)
	}
	return text.String()
}

// A command is a feeder command that runs in the background, in this process.
type command struct {
	t              *testing.T
	args           []string
	stdout, stderr buffer
	interrupt      context.CancelFunc
	done           chan struct{}
	code           int
}

func (p *project) start(args ...string) *command {
	// This only ends a command that hangs. Planning 10,000 parts takes minutes under the race detector on a busy machine.
	ctx, cancel := context.WithTimeout(p.t.Context(), 3*testwait.Patience)
	c := &command{t: p.t, args: args, interrupt: cancel, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		c.code = cli.Main(ctx, append([]string{"-c", filepath.Join(p.dir, "feeder.yaml")}, args...), &c.stdout, &c.stderr)
	}()
	p.t.Cleanup(cancel)
	return c
}

func (c *command) wait(wantCode int) *command {
	c.t.Helper()
	<-c.done
	if c.code != wantCode {
		c.t.Fatalf("feeder %s: exit code %d, want %d\n%s%s", strings.Join(c.args, " "), c.code, wantCode, &c.stdout, &c.stderr)
	}
	return c
}

// receipt waits for a command that was started with --json, and checks that its rows add up.
func (c *command) receipt(wantCode int) receipt.Receipt {
	c.t.Helper()
	r := lines[receipt.Receipt](c.t, c.wait(wantCode).stdout.String())[0]
	n := r.Counts
	equal(c.t, "rows accounted for", n.Written+n.Unchanged+n.Superseded+n.Filtered+n.DeadLettered, n.Read)
	return r
}

// feeder runs a command to its end, and returns all that it printed.
func (p *project) feeder(wantCode int, args ...string) string {
	p.t.Helper()
	c := p.start(args...).wait(wantCode)
	return c.stdout.String() + c.stderr.String()
}

// begin starts one of the commands that run a workflow, such as run or rollback.
func (p *project) begin(action string, flags ...string) *command {
	args := append(strings.Fields(action), p.name, "--json", fmt.Sprint("--worker=", !p.hasWorker))
	return p.start(append(args, flags...)...)
}

func (p *project) do(wantCode int, action string, flags ...string) receipt.Receipt {
	p.t.Helper()
	return p.begin(action, flags...).receipt(wantCode)
}

// publish writes users.csv and runs it to a new live version.
func (p *project) publish(content string) receipt.Receipt {
	p.t.Helper()
	p.write("users.csv", content)
	r := p.do(0, "run")
	equal(p.t, "outcome", r.Outcome, receipt.Published)
	return r
}

func report[T any](p *project, args ...string) []T {
	p.t.Helper()
	return lines[T](p.t, p.start(append([]string{"--json"}, args...)...).wait(0).stdout.String())
}

type entity struct {
	Key     string          `json:"key"`
	Found   bool            `json:"found"`
	Version string          `json:"version"`
	Value   json.RawMessage `json:"value"`
}

func (p *project) get(key string) entity {
	p.t.Helper()
	return report[entity](p, "get", p.name, "--", key)[0]
}

// serves checks which version readers see, and that its first row is of the given edition.
func (p *project) serves(version, edition string) {
	p.t.Helper()
	got := p.get("1")
	equal(p.t, "the live version", got.Version, version)
	contains(p.t, string(got.Value), `"edition":"`+edition+`"`)
}

func (p *project) status() status.Pipeline {
	p.t.Helper()
	return report[status.Pipeline](p, "status", p.name)[0]
}

func (p *project) alerts() string {
	p.t.Helper()
	var names []string
	for _, alert := range p.status().Alerts {
		names = append(names, string(alert.Name))
	}
	return strings.Join(names, " ")
}

// states lists the versions' states, newest first.
func (p *project) states() string {
	p.t.Helper()
	var states []string
	for _, v := range report[status.Version](p, "versions", p.name) {
		states = append(states, string(v.State))
	}
	return strings.Join(states, " ")
}

func (p *project) redis() *redis.Client {
	c := redis.NewClient(&redis.Options{Addr: stacktest.Address(p.t, localstack.Redis)})
	p.t.Cleanup(func() { _ = c.Close() })
	return c
}

// keys returns the site's keys whose names hold part, but for the monitors', which appear whenever one first looks.
func (p *project) keys(part string) []string {
	p.t.Helper()
	keys, err := p.redis().Keys(p.t.Context(), "feeder:"+p.site+":*"+part+"*").Result()
	must(p.t, err)
	return slices.DeleteFunc(keys, func(key string) bool { return strings.Contains(key, ":monitor:") || strings.HasSuffix(key, "}:watch") })
}

func (p *project) temporal() client.Client {
	p.t.Helper()
	c, err := client.Dial(client.Options{HostPort: stacktest.Address(p.t, localstack.Temporal), Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	must(p.t, err)
	p.t.Cleanup(c.Close)
	return c
}

// asProgram returns the test binary as one of Feeder's programs, in the project's folder.
func (p *project) asProgram(name string, env, args []string) *exec.Cmd {
	cmd := program.Command(p.t, name, p.dir, args...)
	cmd.Env = append(cmd.Env, env...)
	return cmd
}

// process starts feeder as a process of its own, which is killed when the test ends.
func (p *project) process(args ...string) (*exec.Cmd, *buffer) {
	p.t.Helper()
	var output buffer
	cmd := p.asProgram("feeder", nil, args)
	cmd.Stdout, cmd.Stderr = &output, &output
	must(p.t, cmd.Start())
	p.t.Cleanup(func() {
		_ = cmd.Wait()
		if strings.Contains(output.String(), "DATA RACE") {
			p.t.Error(output.String())
		}
	})
	return cmd, &output
}

func (p *project) worker() (*os.Process, *buffer) {
	p.t.Helper()
	p.hasWorker = true
	cmd, output := p.process("worker")
	testwait.Until(p.t, "the worker has started", func() bool { return strings.Contains(output.String(), "msg=working") })
	return cmd.Process, output
}

// serve starts feeder-serve and returns its URL.
func (p *project) serve() string {
	p.t.Helper()
	url, _ := p.listening(serving.Main, "feeder.yaml")
	return url
}
