package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/tidwall/gjson"

	"feeder/internal/localstack"
	"feeder/serving/feast"
	"feeder/test/load"
)

const (
	feastVersion = "0.68.0"

	minFeastRatio  = 50
	maxMemoryRatio = 0.5

	// These are the quickest settings known. Feast has a database of its own, in the same Redis.
	feastSettings = `project: bench
registry: registry.db
provider: local
entity_key_serialization_version: 3
offline_store: {type: file}
online_store: {type: redis, connection_string: "%s,db=1", skip_dedup: true}
materialization: {online_write_batch_size: 10000}
`
	feastDefinitions = `from feast import Entity, FeatureView, Field, FileSource, ValueType
from feast.types import Float32, Int64, String

user = Entity(name="user", join_keys=["ID"], value_type=ValueType.INT64)
users = FeatureView(
    name="users",
    entities=[user],
    schema=[Field(name=f"F{i}", dtype=Float32) for i in range(10)]
    + [Field(name=f"N{i}", dtype=Int64) for i in range(7)]
    + [Field(name=name, dtype=String) for name in ("Country", "Device", "Segment")],
    source=FileSource(path=%q, timestamp_field="At"),
)
`
)

// A peer is Feast, with a repository over the features' file.
type peer struct{ program, repository string }

func (b *bench) newPeer(ctx context.Context) (peer, error) {
	install := func(ctx context.Context, in *localstack.Installer) error {
		if err := in.Conda(ctx, "python=3.12", "pip"); err != nil {
			return err
		}
		return in.Pip(ctx, "feast[redis]=="+feastVersion)
	}
	dir, err := b.stack.Install(ctx, localstack.Program{Name: "feast", Version: feastVersion, Install: install})
	p := peer{program: filepath.Join(dir, "bin", "feast"), repository: filepath.Join(b.dir, "feast")}
	err = errors.Join(err,
		b.write("feast/feature_store.yaml", fmt.Sprintf(feastSettings, b.redis.Options().Addr)),
		b.write("feast/users.py", fmt.Sprintf(feastDefinitions, filepath.Join(b.dir, dataFile))))
	if err == nil {
		_, _, err = measure(p.command(ctx, "apply"))
	}
	return p, err
}

func (p peer) command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, p.program, args...)
	command.Dir, command.Env = p.repository, append(os.Environ(), "FEAST_USAGE=False")
	return command
}

// feast measures a publish and then reads, beside Feast with the same file and Redis. Feast loads once, as that takes minutes.
func (b *bench) feast(ctx context.Context, rows, rounds int) error {
	if err := b.generateFeatures(ctx, rows); err != nil {
		return err
	}
	p, err := b.newPeer(ctx)
	if err != nil {
		return err
	}
	publishes := make([]measurement, rounds)
	for i := range publishes {
		if publishes[i], err = b.publish(ctx, rows); err != nil {
			return err
		}
	}
	theirs, err := b.intoEmptyRedis(ctx, func() (measurement, error) {
		m, _, err := measure(p.command(ctx, "materialize", "2026-01-01T00:00:00", "2026-01-02T00:00:00"))
		m.rows = rows
		return m, err
	})
	if keys := b.redis.Info(ctx, "keyspace").Val(); err != nil || !strings.Contains(keys, fmt.Sprintf("db1:keys=%d,", rows)) {
		return errors.Join(err, fmt.Errorf("there should be %d keys of Feast's:\n%s", rows, keys))
	}
	ours := summarise(publishes)
	missed := errors.Join(
		report(humanize.Comma(int64(rows))+" rows of 20 features, beside Feast "+feastVersion, minFeastRatio,
			theirs.named("feast materialize"), ours.named("feeder run, with its worker")),
		atMost("Redis memory against Feast's", float64(ours.stored)/float64(theirs.stored), maxMemoryRatio))

	if _, _, err := b.run(ctx, "users", rows); err != nil {
		return errors.Join(missed, err)
	}
	server := p.command(ctx, "serve", "-h", localstack.Host, "-p", "0", "-w", strconv.Itoa(runtime.NumCPU()), "--no-access-log",
		"--max-requests", "0", "--gc-freeze", "-r", "3600")
	return errors.Join(missed, b.whileListening(ctx, server, func(theirs string) error {
		return b.withServer(ctx, featuresConfig(""), func(ours string) error {
			return b.compareReads(ctx, theirs+feast.Path, ours+feast.Path, rows, rounds)
		})
	}))
}

// featuresRequest asks for every feature of the ids, which are separated by commas.
func featuresRequest(ids string) string {
	return `{"features":["users:` + strings.Join(featureNames(), `","users:`) + `"],"entities":{"ID":[` + ids + `]}}`
}

func (b *bench) compareReads(ctx context.Context, theirs, ours string, rows, rounds int) error {
	if err := agree(theirs, ours, featuresRequest(fmt.Sprintf("0,%d,%d", rows/2, rows-1))); err != nil {
		return err
	}
	var missed error
	for _, size := range []struct{ entities, target int }{{1, 20}, {100, 30}} {
		ids := strings.Repeat(strconv.Itoa(rows/2)+",", size.entities)
		answer, err := load.Send(http.MethodPost, ours, []byte(featuresRequest(ids[:len(ids)-1])))
		if err != nil {
			return errors.Join(missed, err)
		}
		ceiling := httptest.NewServer(readyMade(answer))
		loads, err := b.closedLoop(ctx, []string{theirs, ours, ceiling.URL}, size.entities, rows, rounds)
		ceiling.Close()
		if err != nil {
			return errors.Join(missed, err)
		}
		fmt.Printf("\n%s, %d at a time\n\n", feast.Path, size.entities)
		w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(w, "\trequests/s\tp99")
		for i, name := range []string{"feast serve", "feeder-serve", "net/http with a ready-made answer"} {
			fmt.Fprintf(w, "%s\t%s\t%s\n", name, humanize.Comma(int64(loads[i].rate)), loads[i].p99)
		}
		fmt.Fprintln(w)
		missed = errors.Join(missed, w.Flush(),
			atLeast("requests/s against Feast's", loads[1].rate/loads[0].rate, float64(size.target)),
			atMost("p99 against Feast's", loads[1].p99.Seconds()/loads[0].p99.Seconds(), 1))
	}
	return missed
}

// readyMade does no work, and so shows the most that a Go server can do beside wrk.
func readyMade(answer []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(answer)))
		_, _ = w.Write(answer) // wrk counts a failure
	}
}

// agree fails unless both servers give every feature the same values.
func agree(theirs, ours, request string) error {
	var answers [2]map[string]string
	for i, url := range []string{theirs, ours} {
		body, err := load.Send(http.MethodPost, url, []byte(request))
		if err != nil {
			return err
		}
		answers[i] = map[string]string{}
		for n, name := range gjson.GetBytes(body, "metadata.feature_names").Array() {
			for _, value := range gjson.GetBytes(body, fmt.Sprintf("results.%d.values", n)).Array() {
				answers[i][name.Str] += fmt.Sprint(value.Str, float32(value.Num), " ")
			}
		}
	}
	for _, name := range featureNames() {
		if answers[0][name] == "" || answers[0][name] != answers[1][name] {
			return fmt.Errorf("for %s, Feast gives %q and Feeder %q", name, answers[0][name], answers[1][name])
		}
	}
	return nil
}
