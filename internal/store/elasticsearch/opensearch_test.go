package elasticsearch_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"feeder/internal/kind/tags/docstore"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
)

func TestOpenSearch(t *testing.T) {
	s := stacktest.Private(t)
	s.Extra = append(s.Extra, openSearch())
	address := stacktest.Up(t, s, openSearch().Service)[0].Address

	contract(t, address)
	t.Run("switch race", func(t *testing.T) { switchRace(t, fixtureAt(t, address)) })
	t.Run("refusals", func(t *testing.T) { refusals(t, fixtureAt(t, address)) })
	t.Run("failed confirmation", func(t *testing.T) { failedConfirmation(t, fixtureAt(t, address)) })
	t.Run("enforced zones", func(t *testing.T) { enforcedZones(t, fixtureAt(t, address)) })
	t.Run("lagging replica", func(t *testing.T) { laggingReplica(t, fixtureAt(t, address)) })
	t.Run("the server's own size limit", func(t *testing.T) {
		f := fixtureAt(t, address)
		f.Prepare(first)
		docs := []docstore.Document{movie("1", "Drama"), movie("2", strings.Repeat("x", 8<<20)), movie("3", "Drama")}
		written, err := f.Write(t.Context(), first, 1, docs, nil)
		if err != nil || written.Applied != 2 || len(written.Rejected) != 1 || !strings.Contains(written.Rejected[0].Reason, "413") {
			t.Errorf("got %+v, %v", written, err)
		}
	})
}

// openSearchSettings takes the data and log folders, the host and the two ports.
const openSearchSettings = `path.data: %q
path.logs: %q
network.host: %s
http.port: %d
transport.port: %d
discovery.type: single-node
node.attr.zone: a
http.max_content_length: 1mb
cluster.routing.allocation.disk.threshold_enabled: false
`

const openSearchLogging = `appender.out.type = Console
appender.out.name = out
appender.out.layout.type = PatternLayout
appender.out.layout.pattern = %p %c{1} %m%n
rootLogger.level = info
rootLogger.appenderRef.out.ref = out
`

func openSearch() localstack.Definition {
	const version, home, transportPort = "2.19.1", "libexec/opensearch", "transport"
	program := localstack.Program{Name: "opensearch", Version: version, Install: func(ctx context.Context, in *localstack.Installer) error {
		if err := in.Conda(ctx, "opensearch="+version, "openjdk=21"); err != nil {
			return err
		}
		return makeFolders(filepath.Join(in.Dir, home, "plugins"), filepath.Join(in.Dir, home, "logs"))
	}}
	return localstack.Definition{
		Service:   "opensearch",
		Program:   program,
		Ports:     localstack.Ports{localstack.MainPort: 0, transportPort: 0},
		Listening: "indices into cluster_state",
		Probe: func(ctx context.Context, ports localstack.Ports) error {
			const request, ok = "GET /_cluster/health?wait_for_status=yellow&timeout=1s HTTP/1.1\r\nHost: localhost\r\n\r\n", "HTTP/1.1 200"
			reply, err := localstack.Exchange(ctx, ports.Address(localstack.MainPort), []byte(request), len(ok))
			if err == nil && string(reply) != ok {
				return fmt.Errorf("the health check gave %q", reply)
			}
			return err
		},
		Command: func(ctx context.Context, in localstack.Instance) (localstack.Command, error) {
			config, logs, tmp := filepath.Join(in.Dir, "config"), filepath.Join(in.Dir, "logs"), filepath.Join(in.Dir, "tmp")
			if err := makeFolders(config, logs, tmp); err != nil {
				return localstack.Command{}, err
			}
			for name, text := range map[string]string{
				"opensearch.yml":    fmt.Sprintf(openSearchSettings, in.Data, logs, localstack.Host, in.Ports[localstack.MainPort], in.Ports[transportPort]),
				"jvm.options":       "-Xms384m\n-Xmx384m\n-XX:TieredStopAtLevel=1\n-Djava.io.tmpdir=${OPENSEARCH_TMPDIR}\n-Djava.security.manager=allow\n",
				"log4j2.properties": openSearchLogging,
			} {
				if err := os.WriteFile(filepath.Join(config, name), []byte(text), 0o600); err != nil {
					return localstack.Command{}, err
				}
			}
			return localstack.Unprivileged(ctx, localstack.Command{
				Args: []string{"bash", in.Path(program, home, "bin", "opensearch")},
				Env:  []string{"OPENSEARCH_JAVA_HOME=" + in.Path(program, "lib", "jvm"), "OPENSEARCH_PATH_CONF=" + config, "OPENSEARCH_TMPDIR=" + tmp},
			})
		},
	}
}

func makeFolders(paths ...string) error {
	for _, path := range paths {
		if err := os.MkdirAll(path, 0o750); err != nil {
			return err
		}
	}
	return nil
}
