package cli

import (
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/ops/status"
	"feeder/internal/run/receipt"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

// project makes a folder with a config and one file the current one, on real servers.
func project(t *testing.T, pipeline, file, content string, services ...localstack.Service) {
	t.Helper()
	for _, service := range append(services, localstack.Redis, localstack.Temporal) {
		stacktest.Address(t, service)
	}
	t.Setenv("FEEDER_HOME", stacktest.Home(t))
	t.Chdir(t.TempDir())
	config := "site: " + stacktest.Site(t) + "\nconnections: local\npipelines:\n  " + pipeline + "\n"
	for name, text := range map[string]string{"feeder.yaml": config, file: content} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// decoded runs a command, and decodes each line that it prints.
func decoded[T any](t *testing.T, args ...string) (all []T) {
	t.Helper()
	for line := range strings.Lines(output(t, append(args, "--json")...)) {
		var item T
		if err := json.Unmarshal([]byte(line), &item); err != nil {
			t.Fatal(err)
		}
		all = append(all, item)
	}
	return all
}

func wantExit(t *testing.T, want int, args ...string) {
	t.Helper()
	if code := Main(t.Context(), args, io.Discard, io.Discard); code != want {
		t.Fatalf("feeder %.80s: exit code %d, want %d", args, code, want)
	}
}

// wantReceipts takes the action, outcome, name, reason and change of each, oldest first.
func wantReceipts(t *testing.T, pipeline string, want ...[]string) {
	t.Helper()
	var got [][]string
	for _, r := range slices.Backward(decoded[receipt.Receipt](t, "receipts", pipeline)) {
		got = append(got, []string{string(r.Action), string(r.Outcome), r.By, r.Reason, r.Change})
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestChangesToASyncLeaveReceiptsAndAreNoRuns(t *testing.T) {
	project(t, "movies: {kind: tags, source: {file: movies.csv}, key: id, tags: genres, cursor: {column: n}, validate: {invalid_rows: 50%}}",
		"movies.csv", "id,genres,n\n1,drama,10\n2,crime,20\n,comedy,15\n", localstack.Elasticsearch)
	output(t, "run", "movies", "--by", "ada", "--reason", "first load")
	if err := os.Remove("movies.csv"); err != nil {
		t.Fatal(err)
	}
	wantExit(t, exitFailed, "run", "movies", "--by", "ada")
	before := decoded[status.Pipeline](t, "status", "movies")[0]

	output(t, "cursor", "set", "movies", "12", "--by", "bob", "--reason", "late rows")
	wantExit(t, exitUsage, "cursor", "set", "movies", "2026-03-01", "--by", "bob")
	output(t, "dlq", "drop", "movies", "--by", "cy", "--reason", "test rows")
	wantExit(t, exitUsage, "cursor", "reset", "movies", "--reason", strings.Repeat("x", 1001))
	output(t, "cursor", "show", "movies")
	output(t, "cursor", "reset", "movies", "--by", "di")
	wantReceipts(t, "movies",
		[]string{"run", "published", "ada", "first load", ""},
		[]string{"run", "failed", "ada", "", ""},
		[]string{"cursor_set", "done", "bob", "late rows", "the cursor went from 20 to 12"},
		[]string{"cursor_set", "failed", "bob", "", ""},
		[]string{"dlq_drop", "done", "cy", "test rows", "dead letters dropped: 1"},
		[]string{"cursor_reset", "done", "di", "", "the cursor went from 12 to none"},
	)

	after := decoded[status.Pipeline](t, "status", "movies")[0]
	if len(before.Alerts) == 0 || before.LastRun.Outcome != receipt.Failed {
		t.Fatalf("the failed run does not show: %+v", before)
	}
	if diff := cmp.Diff([]any{before.LastRun.Run, before.Alerts, before.Times}, []any{after.LastRun.Run, after.Alerts, after.Times}); diff != "" {
		t.Errorf("status has changed (-before +after)\n%s", diff)
	}
}

func TestChangesToSchedulesLeaveReceipts(t *testing.T) {
	project(t, `users: {kind: features, source: {file: users.csv}, key: id, schedule: "0 2 29 2 *"}`, "users.csv", "id\n1\n")
	output(t, "apply", "--dry-run")
	output(t, "apply", "--by", "ci", "--reason", "release 7")
	output(t, "apply")
	output(t, "pause", "users", "--by", "ada", "--note", "maintenance")
	output(t, "resume", "users")
	me := new(app).who().By
	wantReceipts(t, "users",
		[]string{"apply", "done", "ci", "release 7", "users created"},
		[]string{"pause", "done", "ada", "maintenance", "users paused"},
		[]string{"resume", "done", me, "", "users resumed"},
	)
	if host, _ := os.Hostname(); !strings.HasSuffix(me, "@"+host) || strings.HasPrefix(me, "@") {
		t.Errorf("the default name is %q", me)
	}
	if table := output(t, "receipts", "users"); !strings.Contains(table, "maintenance") {
		t.Errorf("got\n%s", table)
	}
	if last := decoded[status.Pipeline](t, "status", "users")[0].LastRun; last != nil {
		t.Errorf("the last run is %+v", last)
	}
}
