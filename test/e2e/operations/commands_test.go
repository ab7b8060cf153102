package operations

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/test/e2e"
)

func TestAFileIsEnoughToStart(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	p.Dir = filepath.Join(p.Dir, p.Site)
	p.Write("My Users.csv", "name,user_id,age\nAda,007,36\nAda,7,\n")
	p.Write("plays.jsonl", `{"user_id":1,"item_id":2,"n":3}`+"\n"+`{"user_id":1,"item_id":3,"n":3}`+"\n"+`{"user_id":2,"item_id":3,"n":3}`+"\n")
	e2e.Contains(t, p.Alone("init", "My Users.csv"), "feeder run My-Users")
	e2e.Contains(t, p.Alone("init", "plays.jsonl"), "user_id, item_id")
	e2e.Contains(t, p.Alone("check", "--connect"), "plays.jsonl has 3 rows", "is fine", "schedule")
	e2e.Contains(t, p.Alone("run", "My-Users"), "published version")
	e2e.Contains(t, p.Alone("get", "My-Users", "007", "7", "8", "--json"), `"value":{"name":"Ada","age":36}`, `"value":{"name":"Ada","age":null}`, `{"key":"8","found":false`)
	e2e.Contains(t, p.Alone("status"), "2 rows from My Users.csv", "feeder run plays")
	e2e.Contains(t, p.Alone("up", "--status", "redis"), stacktest.Address(t, localstack.Redis))
}

func TestMistakesExitWithTwoAndSayWhatToDo(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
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
		e2e.Contains(t, p.Feeder(2, strings.Fields(args)...), want)
	}
	p.Configure("source: {file: users.csv}\nkye: id\nwait: soon")
	e2e.Contains(t, p.Feeder(2, "check"), `feeder.yaml:12:5`, `did you mean "key"`, "feeder.yaml:13:")
	e2e.Must(t, os.Remove(filepath.Join(p.Dir, "feeder.yaml")))
	e2e.Contains(t, p.Feeder(2, "status"), "feeder init")
}

func TestReadersAndOperatorsNeedNoSourceSettings(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	first := p.Publish(e2e.Users(5, "a"))
	p.Publish(e2e.Users(5, "b"))
	p.Configure("source: {file: '${FEEDER_TEST_UNSET}'}\nkey: id")
	e2e.Contains(t, p.Feeder(2, "run", "users", "--worker"), "FEEDER_TEST_UNSET")
	e2e.Contains(t, p.Feeder(2, "approve", "users", "--worker"), "FEEDER_TEST_UNSET")
	p.Serve()
	p.Do(0, "rollback")
	p.Serves(first.Version, "a")
}

func TestRunWithoutAWorkerSaysSo(t *testing.T) {
	e2e.Contains(t, e2e.NewProject(t, e2e.FromFile).Feeder(1, "run", "users"), "no worker serves site", "--worker")
}

func TestServingLinksNoTemporal(t *testing.T) {
	t.Parallel()
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "feeder/cmd/feeder-serve").Output()
	e2e.Must(t, err)
	e2e.Contains(t, string(packages), "feeder/serving")
	e2e.Equal(t, "it links Temporal", strings.Contains(string(packages), "go.temporal.io"), false)
}
