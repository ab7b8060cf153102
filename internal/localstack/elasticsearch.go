package localstack

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
)

const (
	elasticsearchVersion       = "8.19.7"
	elasticsearchHome          = "elasticsearch-" + elasticsearchVersion
	elasticsearchTransportPort = "transport"
)

// elasticsearchSettings takes the data and log folders, the host and the two ports.
// This distribution has no GeoIP downloader: its APM agent is all that could call out.
const elasticsearchSettings = `cluster.name: feeder
node.name: feeder
path.data: %q
path.logs: %q
network.host: %s
http.port: %d
transport.port: %d
discovery.type: single-node
cluster.max_shards_per_node: 2000
xpack.security.enabled: false
telemetry.tracing.enabled: false
telemetry.metrics.enabled: false
cluster.routing.allocation.disk.threshold_enabled: false
`

// elasticsearchJVMOptions replaces the shipped file, which writes GC logs and heap dumps.
const elasticsearchJVMOptions = `-Xms512m
-Xmx512m
-XX:+UseG1GC
-XX:+ExitOnOutOfMemoryError
-Djava.io.tmpdir=${ES_TMPDIR}
-Djava.net.preferIPv4Stack=true
-Dorg.apache.lucene.store.MMapDirectory.sharedArenaMaxPermits=1
`

const elasticsearchLogging = `appender.console.type = Console
appender.console.name = console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = [%d{ISO8601}][%-5p][%c{1.}] %m%n
rootLogger.level = info
rootLogger.appenderRef.console.ref = console
`

func elasticsearch() Definition {
	program := Program{Name: "elasticsearch", Version: elasticsearchVersion, Needs: []Program{java()}, Install: installElasticsearch}
	return Definition{
		Service:   Elasticsearch,
		Program:   program,
		Ports:     Ports{MainPort: 9200, elasticsearchTransportPort: 9300},
		Listening: "] started {",
		Probe:     probeElasticsearch,
		Command: func(ctx context.Context, in Instance) (Command, error) {
			config, tmp := filepath.Join(in.Dir, "config"), filepath.Join(in.Dir, "tmp")
			if err := configureElasticsearch(in, config, tmp); err != nil {
				return Command{}, err
			}
			return Unprivileged(ctx, Command{
				Args: []string{"bash", in.Path(program, elasticsearchHome, "bin", "elasticsearch")},
				Env:  []string{"ES_JAVA_HOME=" + in.Path(java(), javaHome), "ES_PATH_CONF=" + config, "ES_TMPDIR=" + tmp, utf8Locale()},
			})
		},
	}
}

func installElasticsearch(ctx context.Context, in *Installer) error {
	artifact := "org.elasticsearch.distribution.integ-test-zip:elasticsearch:" + elasticsearchVersion + ":zip"
	if err := in.maven(ctx, "", "unpack", "-Dartifact="+artifact, "-DoutputDirectory="+in.Dir, "-DmarkersDirectory="+in.Dir); err != nil {
		return err
	}
	// The launcher expects these folders, which are empty and so may not be unpacked.
	for _, name := range []string{"plugins", "logs"} {
		if err := os.MkdirAll(filepath.Join(in.Dir, elasticsearchHome, name), 0o750); err != nil {
			return err
		}
	}
	return nil
}

func configureElasticsearch(in Instance, config, tmp string) error {
	logs := filepath.Join(in.Dir, "logs")
	if err := os.RemoveAll(tmp); err != nil {
		return err
	}
	for _, dir := range []string{config, tmp, logs} {
		if err := os.MkdirAll(dir, 0o750); err != nil {
			return err
		}
	}
	for name, text := range map[string]string{
		"elasticsearch.yml": fmt.Sprintf(elasticsearchSettings, in.Data, logs, Host, in.Ports[MainPort], in.Ports[elasticsearchTransportPort]),
		"jvm.options":       elasticsearchJVMOptions,
		"log4j2.properties": elasticsearchLogging,
	} {
		if err := os.WriteFile(filepath.Join(config, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// probeElasticsearch accepts yellow, since one node has nowhere to put replicas.
func probeElasticsearch(ctx context.Context, ports Ports) error {
	url := "http://" + ports.Address(MainPort) + "/_cluster/health?wait_for_status=yellow&timeout=1s"
	return expectHTTP(ctx, url, http.StatusOK, `"cluster_name":"feeder"`)
}

// Unprivileged adapts the command of a server that refuses to run as root. For root, it
// runs in a user namespace where it sees itself as nobody but still owns root's files.
func Unprivileged(ctx context.Context, c Command) (Command, error) {
	if os.Geteuid() != 0 {
		return c, nil
	}
	const user, group = "--map-user=65534", "--map-group=65534"
	if _, err := exec.LookPath("unshare"); err != nil {
		return Command{}, fmt.Errorf("this server refuses root: use another user, or install unshare (run: %s)",
			installHint("util-linux", "util-linux"))
	}
	if err := (Command{Args: []string{"unshare", user, group, "true"}}).Run(ctx, "/"); err != nil {
		return Command{}, fmt.Errorf("this server refuses root and user namespaces are not available, so use another user: %w", err)
	}
	c.Args = append([]string{"unshare", user, group}, c.Args...)
	return c, nil
}
