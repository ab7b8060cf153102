package operations

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/alerting"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
	"feeder/test/e2e"
)

const ageCheck = "validate: {range: {age: {max: 120}}}\n"

// editedConfig returns the project's config with some replacements.
func editedConfig(p *e2e.Project, oldNew ...string) string {
	p.T.Helper()
	text, err := os.ReadFile(filepath.Join(p.Dir, "feeder.yaml"))
	e2e.Must(p.T, err)
	return strings.NewReplacer(oldNew...).Replace(string(text))
}

// workerOnACopy starts a worker on a copy of the config, which later edits do not reach.
func workerOnACopy(p *e2e.Project, env []string, oldNew ...string) {
	p.T.Helper()
	p.Write("copy.yaml", editedConfig(p, oldNew...))
	p.HasWorker = true
	p.Launch("feeder", env, "-c", "copy.yaml", "worker").Says("msg=working")
}

// inSecondDatabase has the replacements that move both of a project's connections to another database of the shared Redis.
func inSecondDatabase(p *e2e.Project) []string {
	address := stacktest.Address(p.T, localstack.Redis)
	return []string{"redis://" + address, "redis://" + address + "/1", "redis: " + address, "redis: redis://" + address + "/1"}
}

func disagreement(p *e2e.Project) string {
	p.T.Helper()
	for _, alert := range p.Status().Alerts {
		if alert.Name == alerting.Config {
			return alert.Message
		}
	}
	return ""
}

func TestACommandRunsItsOwnConfigOnAWorkerWithAnOlderOne(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	p.Others = "  next: {kind: features, source: {file: users.csv}, key: id, after: users}\n"
	p.Configure(p.Pipeline)
	workerOnACopy(p, nil)
	p.Publish(e2e.Users(20, "old"))
	e2e.Equal(t, "alerts while the configs agree", p.Alerts(), "")

	p.Others = strings.ReplaceAll(p.Others, "users.csv", "new.csv")
	p.Configure("source: {file: new.csv}\nkey: id\n" + ageCheck)
	p.Write("new.csv", e2e.Users(20, "new"))
	r := p.Do(0, "run")
	p.Serves(r.Version, "new")
	p.ReceiptOf(p.Temporal().GetWorkflow(t.Context(), r.Followers[0].Workflow, ""))
	e2e.Contains(t, p.Feeder(0, "get", "next", "1", "--json"), `"edition":"new"`)

	p.Write("new.csv", e2e.Users(20, "new")+"21,999,new\n")
	e2e.Contains(t, p.Do(3, "run", "--dry-run").Error, "range.age")
	e2e.Contains(t, p.Do(3, "run").Error, "range.age")
	e2e.Contains(t, disagreement(p), "new.csv", "validate.range.age.max is 120 here and not set there")
}

func TestAWorkerWithAnotherRedisTakesNoStep(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	p.Write("users.csv", e2e.Users(20, "a"))
	workerOnACopy(p, nil, inSecondDatabase(p)...)
	refused := p.Do(2, "run")
	e2e.Equal(t, "kind", refused.ErrorKind, fault.Config)
	e2e.Contains(t, refused.Error, "the run's ledger is Redis db 0", "the worker's is Redis db 1")
	e2e.Contains(t, disagreement(p), "uses another Redis")

	p.Worker()
	p.Serves(p.Do(0, "run").Version, "a")
	e2e.Contains(t, p.Feeder(0, "-c", filepath.Join(p.Dir, "copy.yaml"), "versions", "users"), "no versions")
	e2e.Contains(t, p.Feeder(0, "-c", filepath.Join(p.Dir, "copy.yaml"), "status", "--json"), `"last_run":null`)
}

// reportedPipeline waits for a worker's report for which it has asked its servers who they are.
func reportedPipeline(p *e2e.Project) (reported spec.Pipeline) {
	p.T.Helper()
	l, err := p.Servers().Stores.Ledger(p.T.Context(), "")
	e2e.Must(p.T, err)
	testwait.Until(p.T, "the worker has reported its servers", func() bool {
		workers, err := l.Workers(p.T.Context())
		e2e.Must(p.T, err)
		for _, worker := range workers {
			reported = worker.Config.Pipelines[p.Name]
		}
		return len(reported.Servers) > 0 && len(reported.Servers[0].IDs) > 0
	})
	return reported
}

func TestServersAreToldApartByWhoTheyAreAndNotByTheirAddresses(t *testing.T) {
	for _, c := range []struct {
		kind              spec.Kind
		target            localstack.Service
		pipeline, content string
	}{
		{spec.Features, localstack.Redis, e2e.FromFile, e2e.Users(20, "a")},
		{spec.Tags, localstack.Elasticsearch, e2e.FromFile + "tags: edition", e2e.Users(20, "a")},
		{spec.Vectors, localstack.Milvus, e2e.EmbeddingsFile, e2e.Embeddings(20, 1)},
	} {
		t.Run(string(c.kind), func(t *testing.T) {
			p := e2e.NewProjectOf(t, c.kind, c.target, c.pipeline)
			if c.kind == spec.Vectors {
				p.WithVectors()
			}
			workerOnACopy(p, nil, "127.0.0.1", "localhost")
			before := reportedPipeline(p)
			p.Publish(c.content)
			e2e.Equal(t, "the disagreement", disagreement(p), "")

			// Milvus is known by its collections, and a worker's last report may be from before the first one.
			site := p.Servers()
			ours, err := site.Config.Pipeline(p.Name)
			e2e.Must(t, err)
			e2e.Equal(t, "the difference from an earlier report", site.OtherServer(t.Context(), ours, before), "")
		})
	}
}

func TestAWorkerWithAnotherTargetIsRefusedByName(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	p.Write("users.csv", e2e.Users(20, "a"))
	workerOnACopy(p, nil, inSecondDatabase(p)[:2]...)
	e2e.Contains(t, p.Do(2, "rollback").Error, "the run's target is Redis db 0")
	e2e.Contains(t, disagreement(p), "the target is Redis db 0", "Redis db 1")
}

func TestACommandThatLacksVariablesChecksAllThatItKnows(t *testing.T) {
	const hidden = "source: {file: '${FEEDER_TEST_HIDDEN}.csv'}\nkey: id\n"
	p := e2e.NewProject(t, hidden)
	workerOnACopy(p, []string{"FEEDER_TEST_HIDDEN=users"})
	first := p.Publish(e2e.Users(20, "a"))
	p.Publish(e2e.Users(20, "b"))

	p.Configure(strings.Replace(hidden, ".csv", "-2.csv", 1) + ageCheck)
	e2e.Contains(t, p.Do(2, "run").Error, "unset.source.file", "validate.range.age.max is 120 for the command and not set on the worker")
	e2e.Equal(t, "outcome", p.Do(0, "rollback").Outcome, receipt.RolledBack)
	p.Serves(first.Version, "a")
}

func TestAWorkerWithAnotherSourceIsRefusedAndNoSecretIsRecorded(t *testing.T) {
	api := e2e.NewMovieAPI(t, 100, e2e.Films(1, 5, "Drama", 1)...)
	p := e2e.NewProjectOf(t, spec.Tags, localstack.Elasticsearch, api.Pipeline(", headers: {X-Key: sesame}"))
	workerOnACopy(p, nil)
	r := p.Syncs(5)
	e2e.Equal(t, "the history holds the secret", strings.Contains(p.History(r.Workflow, r.Run), "sesame"), false)

	p.Configure(e2e.NewMovieAPI(t, 100).Pipeline(""))
	e2e.Contains(t, p.Do(2, "run").Error, "the run's source is http://")
}

func TestAWorkerReloadsItsConfigWholeOrNotAtAll(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	p.Write("users.csv", e2e.Users(20, "old"))
	p.Write("new.csv", e2e.Users(20, "new"))
	worker, log := p.Worker()
	c := p.Temporal()
	logged := func(line string, times int) {
		t.Helper()
		testwait.Until(t, "the worker says: "+line, func() bool { return strings.Count(log.String(), line) >= times })
	}

	// The source of this config is sound, but a variable that it needs is not set.
	p.Others = "  more: {kind: features, source: {file: '${FEEDER_TEST_HIDDEN}'}, key: id}\n"
	p.Configure("source: {file: new.csv}\nkey: id\n")
	logged("the config was not reloaded", 1)
	p.Serves(p.ReceiptOf(p.FromUI(c, "refused", "features", `{"pipeline":"users"}`)).Version, "old")
	e2e.Contains(t, disagreement(p), "keeps its old config", "FEEDER_TEST_HIDDEN")

	changes := p.NewTopic(1)
	p.Write("rules.jsonl", e2e.BlockRule("first", "1", 0)+"\n")
	p.Kafka, p.Others = changes.Broker, "  editorial: {kind: rules, source: {file: rules.jsonl}, changes: {kafka: "+changes.Name+"}}\n"
	p.Configure(p.Pipeline)
	p.Write("feeder.yaml", editedConfig(p, inSecondDatabase(p)...))
	logged("msg=reloaded", 1)
	p.Serves(p.ReceiptOf(p.FromUI(c, "reloaded", "features", `{"pipeline":"users"}`)).Version, "new")
	e2e.Equal(t, "the disagreement", disagreement(p), "")
	changes.Send(e2e.BlockRule("second", "2", 1))
	testwait.Until(t, "the new consumer has applied the change", func() bool {
		get := p.Start("get", "editorial", "second", "--json")
		<-get.Done
		return strings.Contains(get.Stdout.String(), `"found":true`)
	})

	reloads := strings.Count(log.String(), "msg=reloaded")
	e2e.Must(t, worker.Signal(syscall.SIGHUP))
	logged("msg=reloaded", reloads+1)
}
