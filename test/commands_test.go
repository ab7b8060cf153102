package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
)

// alone runs feeder as a process in the project's folder, on the shared local stack.
func (p *project) alone(args ...string) string {
	p.t.Helper()
	cmd, output := p.process(args...)
	if err := cmd.Wait(); err != nil {
		p.t.Fatalf("feeder %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return output.String()
}

func TestAFileIsEnoughToStart(t *testing.T) {
	p := newProject(t, fromFile)
	p.dir = filepath.Join(p.dir, p.site)
	p.write("My Users.csv", "name,user_id,age\nAda,007,36\nAda,7,\n")
	p.write("plays.jsonl", `{"user_id":1,"item_id":2,"n":3}`+"\n"+`{"user_id":1,"item_id":3,"n":3}`+"\n"+`{"user_id":2,"item_id":3,"n":3}`+"\n")
	contains(t, p.alone("init", "My Users.csv"), "feeder run My-Users")
	contains(t, p.alone("init", "plays.jsonl"), "user_id, item_id")
	contains(t, p.alone("check", "--connect"), "plays.jsonl has 3 rows", "is fine", "schedule")
	contains(t, p.alone("run", "My-Users"), "published version")
	contains(t, p.alone("get", "My-Users", "007", "7", "8", "--json"), `"value":{"name":"Ada","age":36}`, `"value":{"name":"Ada","age":null}`, `{"key":"8","found":false`)
	contains(t, p.alone("status"), "2 rows from My Users.csv", "feeder run plays")
	contains(t, p.alone("up", "--status", "redis"), stacktest.Address(t, localstack.Redis))
}

func TestMistakesExitWithTwoAndSayWhatToDo(t *testing.T) {
	p := newProject(t, fromFile)
	for args, want := range map[string]string{
		"rnu users":        "run",
		"run":              "feeder run NAME",
		"run user":         `did you mean "users"`,
		"run users --fast": "--fast",
		"get users":        "feeder get NAME KEY...",
		"dlq":              "list|replay|drop",
		"dlq show users":   "list|replay|drop",
		"up reddis":        "redis",
		"worker --loads 0": "--loads",
		"init":             "exists already",
	} {
		contains(t, p.feeder(2, strings.Fields(args)...), want)
	}
	p.configure("source: {file: users.csv}\nkye: id\nwait: soon")
	contains(t, p.feeder(2, "check"), `feeder.yaml:12:5`, `did you mean "key"`, "feeder.yaml:13:")
	must(t, os.Remove(filepath.Join(p.dir, "feeder.yaml")))
	contains(t, p.feeder(2, "status"), "feeder init")
}

func TestReadersAndOperatorsNeedNoSourceSettings(t *testing.T) {
	p := newProject(t, fromFile)
	first := p.publish(users(5, "a"))
	p.publish(users(5, "b"))
	p.configure("source: {file: '${FEEDER_TEST_UNSET}'}\nkey: id")
	contains(t, p.feeder(2, "run", "users", "--worker"), "FEEDER_TEST_UNSET")
	contains(t, p.feeder(2, "approve", "users", "--worker"), "FEEDER_TEST_UNSET")
	p.serve()
	p.do(0, "rollback")
	p.serves(first.Version, "a")
}

func TestRunWithoutAWorkerSaysSo(t *testing.T) {
	contains(t, newProject(t, fromFile).feeder(1, "run", "users"), "no worker serves site", "--worker")
}

func TestServingLinksNoTemporal(t *testing.T) {
	t.Parallel()
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "feeder/cmd/feeder-serve").Output()
	must(t, err)
	contains(t, string(packages), "feeder/serving")
	equal(t, "it links Temporal", strings.Contains(string(packages), "go.temporal.io"), false)
}
