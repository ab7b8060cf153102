package drill

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"feeder/internal/cli"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/test/load"
	"feeder/test/program"
	"feeder/test/shop"
)

func TestMain(m *testing.M) { os.Exit(program.Main(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A part is something that can fail. Starting it again is all that a supervisor would do.
type part interface {
	signal(syscall.Signal)
	// restart is for a part that was killed. It returns once the part listens.
	restart()
}

type store struct {
	t       *testing.T
	stack   *localstack.Stack
	service localstack.Service
	status  localstack.Status
}

// signal reaches the server's whole process group. The ids 0 and 1 would mean the test's own, and every process.
func (s *store) signal(sig syscall.Signal) {
	if group, err := syscall.Getpgid(s.status.PID); err != nil || s.status.PID <= 1 || group != s.status.PID {
		s.t.Fatalf("%s (process %d) leads no process group: %v", s.service, s.status.PID, err)
	}
	must(s.t, syscall.Kill(-s.status.PID, sig))
}

func (s *store) restart() {
	_, err := s.stack.Down(s.t.Context(), s.service)
	must(s.t, err)
	s.status = stacktest.Up(s.t, s.stack, s.service)[0]
}

type process struct {
	t            *testing.T
	dir, address string
	program      string
	args         []string
	cmd          *exec.Cmd
}

func (p *process) url() string { return "http://" + p.address }

func (p *process) log() string {
	return filepath.Join(p.dir, strings.ReplaceAll(p.address, ":", "-")+".log")
}

func (p *process) signal(sig syscall.Signal) { must(p.t, p.cmd.Process.Signal(sig)) }

func (p *process) restart() {
	if p.cmd != nil {
		_ = p.cmd.Wait() // it was killed
	}
	log, err := os.OpenFile(p.log(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	must(p.t, err)
	defer log.Close()
	p.cmd = program.Command(p.t, p.program, p.dir, append([]string{"--listen", p.address}, p.args...)...)
	p.cmd.Stderr = log
	must(p.t, p.cmd.Start())
	testwait.Until(p.t, fmt.Sprint(p.program, p.args, " is ready"), func() bool {
		_, err := load.Send(http.MethodGet, p.url()+"/readyz", nil)
		return err == nil
	})
}

// A site is the shop, published to stores of its own and served by one process for each role, but two for candidates.
type site struct {
	t                      *testing.T
	name, dir              string
	redis, elastic, milvus *store
	front, blender, ranker *process
	candidates, moreOfThem *process
}

func newSite(t *testing.T, deadline time.Duration, vectors localstack.Service) *site {
	t.Helper()
	s := &site{t: t, name: stacktest.Site(t), dir: t.TempDir()}
	private := stacktest.Private(t)
	var stores []*store
	for _, status := range stacktest.Up(t, private, localstack.Redis, localstack.Elasticsearch, vectors) {
		stores = append(stores, &store{t, private, status.Service, status})
	}
	s.redis, s.elastic, s.milvus = stores[0], stores[1], stores[2]
	s.front, s.blender, s.ranker = s.process(program.Pumpkin), s.process(program.Serve, "--role=blender"), s.process(program.Serve, "--role=ranker")
	s.candidates, s.moreOfThem = s.process(program.Serve, "--role=candidates"), s.process(program.Serve, "--role=candidates")

	// Caches are short-lived, or they would hide a store's fault.
	config := fmt.Sprintf(`site: %s
connections: {temporal: %q, redis: %q, elasticsearch: "http://%s", milvus: %q}
%s%s  deadline: %s
  state: state
  cache: {ttl: 1s}
  peers: {blender: %q, ranker: %q, candidates: [%q, %q]}
`, s.name, stacktest.Address(t, localstack.Temporal), s.redis.status.Address, s.elastic.status.Address, s.milvus.status.Address,
		shop.Pipelines, shop.Serving, deadline, s.blender.url(), s.ranker.url(), s.candidates.url(), s.moreOfThem.url())
	must(t, os.WriteFile(filepath.Join(s.dir, "feeder.yaml"), []byte(config), 0o600))
	must(t, shop.Write(s.dir, items, users))
	for _, name := range shop.Names() {
		s.publish(name)
	}
	for _, p := range []*process{s.candidates, s.moreOfThem, s.ranker, s.blender, s.front} {
		p.restart()
	}
	return s
}

func (s *site) publish(pipeline string) {
	var output bytes.Buffer
	args := []string{"run", pipeline, "--worker", "-c", filepath.Join(s.dir, "feeder.yaml")}
	if code := cli.Main(s.t.Context(), args, &output, os.Stderr); code != 0 {
		s.t.Fatalf("feeder run %s: exit code %d\n%s", pipeline, code, &output)
	}
}

func (s *site) process(name string, args ...string) *process {
	p := &process{t: s.t, dir: s.dir, program: name, args: args, address: stacktest.FreeAddress(s.t)}
	s.t.Cleanup(func() {
		if p.cmd == nil {
			return
		}
		_ = p.cmd.Wait() // the test's end has killed it
		if log, _ := os.ReadFile(p.log()); s.t.Failed() || bytes.Contains(log, []byte("DATA RACE")) || bytes.Contains(log, []byte("panic")) {
			s.t.Errorf("%s %s:\n%s", name, args, log)
		}
	})
	return p
}
