package deploy

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"feeder/internal/kafka"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
)

// services returns the Compose file's, as `docker-compose config` reads them.
func services(t *testing.T) map[string]gjson.Result {
	t.Helper()
	dir, err := stacktest.Private(t).Install(t.Context(), localstack.CondaProgram("docker-compose", "docker-compose", "5.5.1"))
	if err != nil {
		stacktest.Skip(t, err.Error())
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(dir, "bin", "docker-compose"), "-f", "../../docker-compose.yml", "config", "--format", "json")
	cmd.Stderr = t.Output()
	output, err := cmd.Output()
	must(t, err)
	return gjson.GetBytes(output, "services").Map()
}

var pinned = regexp.MustCompile(`:v?\d+\.\d+`)

func TestComposeFileIsPinnedCheckedAndOnLoopback(t *testing.T) {
	all := services(t)
	for name, service := range all {
		if !service.Get("build").Exists() && !pinned.MatchString(service.Get("image").Str) {
			t.Errorf("%s: the image %s is not pinned", name, service.Get("image"))
		}
		if restart := service.Get("restart").Str; restart != "no" && (restart == "" || !service.Get("healthcheck.test").Exists()) {
			t.Errorf("%s lacks a health check or a restart policy", name)
		}
		for _, port := range service.Get("ports").Array() {
			if port.Get("host_ip").Str != localstack.Host {
				t.Errorf("%s: the port %s is not on loopback", name, port)
			}
		}
		for _, source := range service.Get(`volumes.#(type=="bind")#.source`).Array() {
			if _, err := os.Stat(source.Str); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
	// Each address in a config must be a service's, and one of Feeder's own must be where it listens.
	for _, path := range []string{"feeder.yaml", "prometheus.yml", "grafana/datasource.yml"} {
		text, err := os.ReadFile("../../deploy/compose/" + path)
		must(t, err)
		for _, address := range regexp.MustCompile(`([a-z]+):(\d{4,5})\b`).FindAllStringSubmatch(string(text), -1) {
			if !regexp.MustCompile(`\b` + address[2] + `\b`).MatchString(all[address[1]].Get("[command,ports]").Raw) {
				t.Errorf("%s: no service listens on %s", path, address[0])
			}
		}
	}
	dockerfile, err := os.ReadFile("../../Dockerfile")
	must(t, err)
	for _, from := range regexp.MustCompile(`(?m)^FROM .*`).FindAllString(string(dockerfile), -1) {
		if !pinned.MatchString(from) {
			t.Errorf("%s is not pinned", from)
		}
	}
	if !strings.Contains(string(dockerfile), "\nUSER 10001\n") {
		t.Error("the image does not run as the user that the manifests name")
	}
	if _, err := exec.LookPath("promtool"); err != nil {
		stacktest.Skip(t, err.Error())
	}
	if output, err := exec.CommandContext(t.Context(), "promtool", "check", "config", "../../deploy/compose/prometheus.yml").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestComposeCommandsServeRecommendations(t *testing.T) {
	t.Parallel()
	all := services(t)
	config, err := os.ReadFile("../../deploy/compose/feeder.yaml")
	must(t, err)
	h, env := newHost(t, string(config), "worker", "serve", "pumpkin"), localServers(t)
	env["KAFKA_BROKERS"], env["RULES_TOPIC"], env["BLENDER_URL"] = stacktest.Address(t, localstack.Kafka), stacktest.Site(t), "http://"+h.addresses["serve"]
	broker := kafka.New(kafka.Options{Brokers: []string{env["KAFKA_BROKERS"]}})
	defer broker.Close()
	must(t, broker.CreateTopic(t.Context(), env["RULES_TOPIC"], 1))

	for _, name := range []string{"worker", "publish", "serve", "pumpkin"} {
		var line []string
		for _, arg := range all[name].Get("command").Array() {
			line = append(line, strings.ReplaceAll(arg.Str, "$$", "$"))
		}
		check := all[name].Get("healthcheck.test").Array()
		if len(check) == 0 {
			h.run(line, env)
			continue
		}
		probed, err := url.Parse(check[len(check)-1].Str)
		must(t, err)
		if !slices.Contains(line, "0.0.0.0:"+probed.Port()) {
			t.Errorf("%s does not listen where it is checked", name)
		}
		h.start(name, line, env)
		h.probe(name, probed.Path)
	}
	h.recommends("")
}
