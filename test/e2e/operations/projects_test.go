package operations

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"feeder/internal/localstack/testwait"
	"feeder/test/e2e"
)

// twin returns another project with the same site and servers.
func twin(p *e2e.Project, pipeline string) *e2e.Project {
	other := *p
	other.Dir = p.T.TempDir()
	other.Configure(pipeline)
	return &other
}

func TestASecondProjectDoesNotOverwriteTheFirstButAMovedOneGoesOn(t *testing.T) {
	first := e2e.NewProject(t, e2e.FromFile)
	published := first.Publish(e2e.Users(20, "first"))
	second := twin(first, e2e.FromFile)
	second.Write("users.csv", e2e.Users(20, "second"))
	for _, command := range [][]string{{"run", "users", "--worker"}, {"rollback", "users", "--worker"}, {"apply"}} {
		e2e.Contains(t, second.Feeder(2, command...), filepath.Join(first.Dir, "feeder.yaml"), "site:")
	}
	first.Serves(published.Version, "first")

	checkout := twin(first, "source: {file: '"+filepath.Join(first.Dir, "users.csv")+"'}\nkey: id\n")
	checkout.Do(0, "run")
	second.Serves(second.Do(0, "run", "--take-over").Version, "second")
	first.Feeder(2, "run", "users", "--worker")

	moved := filepath.Join(t.TempDir(), "moved")
	e2e.Must(t, os.Rename(second.Dir, moved))
	second.Dir = moved
	second.Serves(second.Publish(e2e.Users(20, "moved")).Version, "moved")
}

func TestPruningLeavesAnotherProjectsSchedules(t *testing.T) {
	first := e2e.NewProject(t, e2e.FromFile+`schedule: "0 2 3 3 *"`)
	first.Apply()
	second := twin(first, e2e.FromFile)
	second.Write("feeder.yaml", editedConfig(second, "  users:", "  others:"))
	testwait.Until(t, "the schedule is listed", func() bool { return strings.Contains(second.Feeder(0, "apply", "--prune"), "left alone") })
	e2e.Equal(t, "the schedule is there", first.Status().Schedules[0].Applied, true)
	e2e.Contains(t, second.Feeder(0, "apply", "--prune", "--take-over"), "removed")
}
