package growth

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/tidwall/gjson"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/run/receipt"
)

// patience bounds a case at one size, so that one which is stuck fails.
const patience = 10 * time.Minute

// A site is a folder with a config, a Redis of its own, and the programs that run on them.
type site struct {
	t         *testing.T
	ctx       context.Context
	name, dir string
	redis     *watchedRedis
	// These are the entries of the config's three sections.
	connections, pipelines, serving []string
	// rest, if set, stands for the last two.
	rest string

	processes []procfs.Proc
	cost      cost
}

func newSite(t *testing.T) *site {
	t.Helper()
	ctx, stop := context.WithTimeout(t.Context(), patience)
	t.Cleanup(stop)
	s := &site{t: t, ctx: ctx, name: stacktest.Site(t), dir: t.TempDir(), redis: watchRedis(t)}
	s.connections = []string{"temporal: " + stacktest.Address(t, localstack.Temporal), "redis: " + s.redis.Options().Addr}
	return s
}

func (s *site) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) pipeline(name, format string, args ...any) {
	s.pipelines = append(s.pipelines, name+": {"+fmt.Sprintf(format, args...)+"}")
}

func (s *site) write(name, text string) {
	s.create(name, func(w io.Writer) {
		_, err := io.WriteString(w, text)
		s.check(err)
	})
}

// configure writes the config under that name, and returns its path.
func (s *site) configure(name string) string {
	section := func(entries []string) string { return "{\n  " + strings.Join(entries, ",\n  ") + "}" }
	rest := cmp.Or(s.rest, fmt.Sprintf("pipelines: %s\nserving: %s\n", section(s.pipelines), section(s.serving)))
	s.write(name, fmt.Sprintf("site: %s\nconnections: %s\n%s", s.name, section(s.connections), rest))
	return filepath.Join(s.dir, name)
}

// command passes on none of the caller's variables, such as GOGC, which would change what is measured.
func (s *site) command(program string, args ...string) *exec.Cmd {
	path, err := filepath.Abs(program)
	s.check(err)
	cmd := exec.CommandContext(s.ctx, path, args...)
	cmd.Dir, cmd.Env = s.dir, []string{"HOME=" + s.dir, "TMPDIR=" + s.dir}
	return cmd
}

// feeder runs a command to its end, and returns its output.
func (s *site) feeder(args ...string) []byte {
	s.t.Helper()
	var stderr bytes.Buffer
	cmd := s.command(*feeder, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("feeder %.200s: %v\n%.3000s\n%.3000s", strings.Join(args, " "), err, out, &stderr)
	}
	return out
}

// start runs a program until the case ends, and returns its URL once it is healthy. Its costs count.
func (s *site) start(program string, args ...string) string {
	s.t.Helper()
	address := stacktest.FreeAddress(s.t)
	config := s.configure(filepath.Base(program) + "-running.yaml")
	var log bytes.Buffer
	cmd := s.command(program, append(args, "-c", config, "--listen", address)...)
	cmd.Stderr = &log
	s.check(cmd.Start())
	s.t.Cleanup(func() {
		_ = cmd.Wait() // the end of the context has killed it
		if s.t.Failed() {
			s.t.Logf("the log of %s ends:\n%s", program, log.Bytes()[max(log.Len()-3000, 0):])
		}
	})
	process, err := procfs.NewProc(cmd.Process.Pid)
	s.check(err)
	s.processes = append(s.processes, process)
	s.awaitOK("http://" + address + "/healthz")
	return "http://" + address
}

// until fails as soon as one of the programs has ended.
func (s *site) until(what string, holds func() bool) {
	s.t.Helper()
	for !holds() {
		s.cpu()
		if s.ctx.Err() != nil {
			s.t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (s *site) awaitOK(url string) {
	s.t.Helper()
	s.until(url+" answers", func() bool {
		_, err := s.try(http.MethodGet, url, nil)
		return err == nil
	})
}

func (s *site) cpu() time.Duration {
	var seconds float64
	for _, process := range s.processes {
		stat, err := process.Stat()
		s.check(err)
		if stat.State == "Z" {
			s.t.Fatalf("%s has ended", stat.Comm)
		}
		seconds += stat.CPUTime()
	}
	return time.Duration(seconds * float64(time.Second))
}

// measure takes the CPU that is used during work. The peaks and the slowest command also cover what came before it.
func (s *site) measure(work func()) {
	cpuBefore := s.cpu()
	redisBefore, _ := s.redis.poll()
	work()
	redisAfter, slowest := s.redis.poll()
	s.cost = cost{cpu: s.cpu() - cpuBefore, redisCPU: redisAfter - redisBefore, slowest: slowest}
	s.cost.redisPeak, s.cost.redisKept = s.redis.memory()
	for _, process := range s.processes {
		// The peak that wait4 reports would start from that of this process.
		status, err := process.NewStatus()
		s.check(err)
		s.cost.memory += status.VmHWM
	}
}

// finish runs a command that gives a receipt, and checks the outcome.
func (s *site) finish(want receipt.Outcome, args ...string) receipt.Receipt {
	s.t.Helper()
	s.configure("feeder.yaml")
	var r receipt.Receipt
	s.check(json.NewDecoder(bytes.NewReader(s.feeder(append(args, "--json")...))).Decode(&r))
	if r.Outcome != want {
		s.t.Fatalf("feeder %s was %s, not %s: %s", strings.Join(args, " "), r.Outcome, want, r.Error)
	}
	return r
}

func (s *site) publish(pipeline string, written int, flags ...string) {
	s.t.Helper()
	counts := s.finish(receipt.Published, append([]string{"run", pipeline}, flags...)...).Counts
	if counts.Written != int64(written) || counts.DeadLettered > 0 {
		s.t.Fatalf("%s: the counts are %+v, and %d rows should be written", pipeline, counts, written)
	}
}

// get returns the values that `feeder get` shows.
func (s *site) get(pipeline string, keys ...string) []gjson.Result {
	s.t.Helper()
	var values []gjson.Result
	for line := range bytes.Lines(s.feeder(append([]string{"get", pipeline, "--json"}, keys...)...)) {
		values = append(values, gjson.GetBytes(line, "value"))
	}
	if len(values) != len(keys) {
		s.t.Fatalf("%s: %d keys gave %d values", pipeline, len(keys), len(values))
	}
	return values
}

func (s *site) try(method, url string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(s.ctx, method, url, bytes.NewReader(body))
	s.check(err)
	request.Header.Set("Authorization", "Bearer "+token)
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	answer, err := io.ReadAll(reply.Body)
	if reply.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s %s: %s %.500s", method, url, reply.Status, answer)
	}
	return answer, err
}

// ask sends a body as JSON, unless it is nil.
func (s *site) ask(method, url string, body any) []byte {
	s.t.Helper()
	var encoded []byte
	if body != nil {
		encoded = s.encode(body)
	}
	answer, err := s.try(method, url, encoded)
	s.check(err)
	return answer
}

func (s *site) encode(value any) []byte {
	encoded, err := json.Marshal(value)
	s.check(err)
	return encoded
}
