// Package deploy checks the Compose file and the Kubernetes manifests, and runs their commands and configs on the local stack.
package deploy

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/test/load"
	"feeder/test/program"
)

func TestMain(m *testing.M) { os.Exit(program.Main(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A host runs containers' commands as processes. Only the paths and the addresses differ.
type host struct {
	t      *testing.T
	config string
	// env is what the deployment's own config takes from defaults, and addresses has each listener's by its container's name.
	env       []string
	addresses map[string]string
}

func newHost(t *testing.T, config string, listeners ...string) *host {
	t.Helper()
	data, err := filepath.Abs("../../examples/data")
	must(t, err)
	h := &host{t: t, config: filepath.Join(t.TempDir(), "feeder.yaml"), env: []string{"SITE=" + stacktest.Site(t), "DATA=" + data}, addresses: map[string]string{}}
	must(t, os.WriteFile(h.config, []byte(config), 0o600))
	for _, name := range listeners {
		h.addresses[name] = stacktest.FreeAddress(t)
	}
	return h
}

func localServers(t *testing.T) map[string]string {
	t.Helper()
	return map[string]string{
		"TEMPORAL_ADDRESS": stacktest.Address(t, localstack.Temporal), "REDIS_URL": "redis://" + stacktest.Address(t, localstack.Redis),
		"ELASTICSEARCH_URL": "http://" + stacktest.Address(t, localstack.Elasticsearch), "MILVUS_ADDRESS": stacktest.Address(t, localstack.Milvus),
	}
}

func (h *host) command(name string, line []string, env map[string]string) *exec.Cmd {
	var args []string
	for _, arg := range line[1:] {
		if strings.HasPrefix(arg, "0.0.0.0:") {
			arg = h.addresses[name]
		}
		args = append(args, strings.ReplaceAll(arg, "/etc/feeder/feeder.yaml", h.config))
	}
	cmd := program.Command(h.t, line[0], h.t.TempDir(), args...)
	if line[0] == "sh" {
		cmd.Path, cmd.Args[0] = "/bin/sh", "sh"
		cmd.Env = append(cmd.Env, "PATH="+program.Path(h.t))
	}
	cmd.Env = append(append(cmd.Env, h.env...), "STATE="+cmd.Dir)
	for variable, value := range env {
		cmd.Env = append(cmd.Env, variable+"="+value)
	}
	return cmd
}

func (h *host) run(line []string, env map[string]string) {
	h.t.Helper()
	if output, err := h.command("", line, env).CombinedOutput(); err != nil {
		h.t.Fatalf("%s: %v\n%s", line, err, output)
	}
}

func (h *host) start(name string, line []string, env map[string]string) {
	h.t.Helper()
	var log bytes.Buffer
	cmd := h.command(name, line, env)
	cmd.Stderr = &log
	must(h.t, cmd.Start())
	h.t.Cleanup(func() {
		_ = cmd.Wait()
		if h.t.Failed() || strings.Contains(log.String(), "DATA RACE") {
			h.t.Errorf("%s:\n%s", name, &log)
		}
	})
}

func (h *host) probe(name, path string) {
	h.t.Helper()
	testwait.Until(h.t, name+" passes "+path, func() bool {
		_, err := load.Send(http.MethodGet, "http://"+h.addresses[name]+path, nil)
		return err == nil
	})
}

// recommends asks the pumpkin until a page comes from every store, with the example's rules applied.
func (h *host) recommends(token string) {
	h.t.Helper()
	var page gjson.Result
	defer func() { h.t.Log(page) }()
	testwait.Until(h.t, "a page is on the step normal", func() bool {
		request, err := http.NewRequestWithContext(h.t.Context(), http.MethodPost, "http://"+h.addresses["pumpkin"]+"/v1/recommend", strings.NewReader(`{"user":"1"}`))
		must(h.t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		reply, err := http.DefaultClient.Do(request)
		must(h.t, err)
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		page = gjson.ParseBytes(body)
		return err == nil && page.Get("step").Str == "normal" && page.Get("versions.movie-vectors").Exists() && page.Get("versions.movie-tags").Exists()
	})
	if ids := fmt.Sprint(page.Get("items.#.id")); !strings.HasPrefix(ids, `["106",`) || strings.Contains(ids, "104") || strings.Contains(ids, "101") {
		h.t.Errorf("the page should start with the pinned 106, and lack the blocked 104 and the seen 101: %s", ids)
	}
	testwait.Until(h.t, "the pumpkin has passed its self-check", func() bool {
		metrics, _ := load.Send(http.MethodGet, "http://"+h.addresses["pumpkin"]+"/metrics", nil)
		return regexp.MustCompile(`(?m)last_good_check_timestamp_seconds\S* [1-9]`).Match(metrics)
	})
}
