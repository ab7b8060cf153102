package test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/alerting"
	"feeder/internal/run/receipt"
	"feeder/internal/site/servers"
	"feeder/internal/spec"
)

const ageCheck = "validate: {range: {age: {max: 120}}}\n"

// editedConfig returns the project's config with some replacements.
func (p *project) editedConfig(oldNew ...string) string {
	p.t.Helper()
	text, err := os.ReadFile(filepath.Join(p.dir, "feeder.yaml"))
	must(p.t, err)
	return strings.NewReplacer(oldNew...).Replace(string(text))
}

// workerOnACopy starts a worker on a copy of the config, which later edits do not reach.
func (p *project) workerOnACopy(env []string, oldNew ...string) {
	p.t.Helper()
	p.write("copy.yaml", p.editedConfig(oldNew...))
	p.hasWorker = true
	p.launch("feeder", env, "-c", "copy.yaml", "worker").says("msg=working")
}

// inSecondDatabase has the replacements that move both of a project's connections to another database of the shared Redis.
func (p *project) inSecondDatabase() []string {
	address := stacktest.Address(p.t, localstack.Redis)
	return []string{"redis://" + address, "redis://" + address + "/1", "redis: " + address, "redis: redis://" + address + "/1"}
}

func (p *project) disagreement() string {
	p.t.Helper()
	for _, alert := range p.status().Alerts {
		if alert.Name == alerting.Config {
			return alert.Message
		}
	}
	return ""
}

func TestACommandRunsItsOwnConfigOnAWorkerWithAnOlderOne(t *testing.T) {
	p := newProject(t, fromFile)
	p.others = "  next: {kind: features, source: {file: users.csv}, key: id, after: users}\n"
	p.configure(p.pipeline)
	p.workerOnACopy(nil)
	p.publish(users(20, "old"))
	equal(t, "alerts while the configs agree", p.alerts(), "")

	p.others = strings.ReplaceAll(p.others, "users.csv", "new.csv")
	p.configure("source: {file: new.csv}\nkey: id\n" + ageCheck)
	p.write("new.csv", users(20, "new"))
	r := p.do(0, "run")
	p.serves(r.Version, "new")
	p.receiptOf(p.temporal().GetWorkflow(t.Context(), r.Followers[0].Workflow, ""))
	contains(t, p.feeder(0, "get", "next", "1", "--json"), `"edition":"new"`)

	p.write("new.csv", users(20, "new")+"21,999,new\n")
	contains(t, p.do(3, "run", "--dry-run").Error, "range.age")
	contains(t, p.do(3, "run").Error, "range.age")
	contains(t, p.disagreement(), "new.csv", "validate.range.age.max is 120 here and not set there")
}

func TestAWorkerWithAnotherRedisTakesNoStep(t *testing.T) {
	p := newProject(t, fromFile)
	p.write("users.csv", users(20, "a"))
	p.workerOnACopy(nil, p.inSecondDatabase()...)
	refused := p.do(2, "run")
	equal(t, "kind", refused.ErrorKind, fault.Config)
	contains(t, refused.Error, "the run's ledger is Redis db 0", "the worker's is Redis db 1")
	contains(t, p.disagreement(), "uses another Redis")

	p.worker()
	p.serves(p.do(0, "run").Version, "a")
	contains(t, p.feeder(0, "-c", filepath.Join(p.dir, "copy.yaml"), "versions", "users"), "no versions")
	contains(t, p.feeder(0, "-c", filepath.Join(p.dir, "copy.yaml"), "status", "--json"), `"last_run":null`)
}

func (p *project) servers() servers.Site {
	p.t.Helper()
	cfg, err := config.Load(filepath.Join(p.dir, "feeder.yaml"))
	must(p.t, err)
	opened, _ := p.open()
	return servers.Site{Config: cfg, Stores: opened}
}

// reportedPipeline waits for a worker's report for which it has asked its servers who they are.
func (p *project) reportedPipeline() (reported spec.Pipeline) {
	p.t.Helper()
	l, err := p.servers().Stores.Ledger(p.t.Context(), "")
	must(p.t, err)
	testwait.Until(p.t, "the worker has reported its servers", func() bool {
		workers, err := l.Workers(p.t.Context())
		must(p.t, err)
		for _, worker := range workers {
			reported = worker.Config.Pipelines[p.name]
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
		{spec.Features, localstack.Redis, fromFile, users(20, "a")},
		{spec.Tags, localstack.Elasticsearch, fromFile + "tags: edition", users(20, "a")},
		{spec.Vectors, localstack.Milvus, embeddingsFile, embeddings(20, 1)},
	} {
		t.Run(string(c.kind), func(t *testing.T) {
			p := newProjectOf(t, c.kind, c.target, c.pipeline)
			if c.kind == spec.Vectors {
				p.withVectors()
			}
			p.workerOnACopy(nil, "127.0.0.1", "localhost")
			before := p.reportedPipeline()
			p.publish(c.content)
			equal(t, "the disagreement", p.disagreement(), "")

			// Milvus is known by its collections, and a worker's last report may be from before the first one.
			site := p.servers()
			ours, err := site.Config.Pipeline(p.name)
			must(t, err)
			equal(t, "the difference from an earlier report", site.OtherServer(t.Context(), ours, before), "")
		})
	}
}

func TestAWorkerWithAnotherTargetIsRefusedByName(t *testing.T) {
	p := newProject(t, fromFile)
	p.write("users.csv", users(20, "a"))
	p.workerOnACopy(nil, p.inSecondDatabase()[:2]...)
	contains(t, p.do(2, "rollback").Error, "the run's target is Redis db 0")
	contains(t, p.disagreement(), "the target is Redis db 0", "Redis db 1")
}

func TestACommandThatLacksVariablesChecksAllThatItKnows(t *testing.T) {
	const hidden = "source: {file: '${FEEDER_TEST_HIDDEN}.csv'}\nkey: id\n"
	p := newProject(t, hidden)
	p.workerOnACopy([]string{"FEEDER_TEST_HIDDEN=users"})
	first := p.publish(users(20, "a"))
	p.publish(users(20, "b"))

	p.configure(strings.Replace(hidden, ".csv", "-2.csv", 1) + ageCheck)
	contains(t, p.do(2, "run").Error, "unset.source.file", "validate.range.age.max is 120 for the command and not set on the worker")
	equal(t, "outcome", p.do(0, "rollback").Outcome, receipt.RolledBack)
	p.serves(first.Version, "a")
}

func TestAWorkerWithAnotherSourceIsRefusedAndNoSecretIsRecorded(t *testing.T) {
	api := newMovieAPI(t, 100, films(1, 5, "Drama", 1)...)
	p := newProjectOf(t, spec.Tags, localstack.Elasticsearch, api.pipeline(", headers: {X-Key: sesame}"))
	p.workerOnACopy(nil)
	r := p.syncs(5)
	equal(t, "the history holds the secret", strings.Contains(p.history(r.Workflow, r.Run), "sesame"), false)

	p.configure(newMovieAPI(t, 100).pipeline(""))
	contains(t, p.do(2, "run").Error, "the run's source is http://")
}

func TestAWorkerReloadsItsConfigWholeOrNotAtAll(t *testing.T) {
	p := newProject(t, fromFile)
	p.write("users.csv", users(20, "old"))
	p.write("new.csv", users(20, "new"))
	worker, log := p.worker()
	c := p.temporal()
	logged := func(line string, times int) {
		t.Helper()
		testwait.Until(t, "the worker says: "+line, func() bool { return strings.Count(log.String(), line) >= times })
	}

	// The source of this config is sound, but a variable that it needs is not set.
	p.others = "  more: {kind: features, source: {file: '${FEEDER_TEST_HIDDEN}'}, key: id}\n"
	p.configure("source: {file: new.csv}\nkey: id\n")
	logged("the config was not reloaded", 1)
	p.serves(p.receiptOf(p.fromUI(c, "refused", "features", `{"pipeline":"users"}`)).Version, "old")
	contains(t, p.disagreement(), "keeps its old config", "FEEDER_TEST_HIDDEN")

	changes := p.newTopic(1)
	p.write("rules.jsonl", blockRule("first", "1", 0)+"\n")
	p.kafka, p.others = changes.broker, "  editorial: {kind: rules, source: {file: rules.jsonl}, changes: {kafka: "+changes.name+"}}\n"
	p.configure(p.pipeline)
	p.write("feeder.yaml", p.editedConfig(p.inSecondDatabase()...))
	logged("msg=reloaded", 1)
	p.serves(p.receiptOf(p.fromUI(c, "reloaded", "features", `{"pipeline":"users"}`)).Version, "new")
	equal(t, "the disagreement", p.disagreement(), "")
	changes.send(blockRule("second", "2", 1))
	testwait.Until(t, "the new consumer has applied the change", func() bool {
		get := p.start("get", "editorial", "second", "--json")
		<-get.done
		return strings.Contains(get.stdout.String(), `"found":true`)
	})

	reloads := strings.Count(log.String(), "msg=reloaded")
	must(t, worker.Signal(syscall.SIGHUP))
	logged("msg=reloaded", reloads+1)
}
