package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"feeder/internal/localstack/testwait"
)

// twin returns another project with the same site and servers.
func (p *project) twin(pipeline string) *project {
	other := *p
	other.dir = p.t.TempDir()
	other.configure(pipeline)
	return &other
}

func TestASecondProjectDoesNotOverwriteTheFirstButAMovedOneGoesOn(t *testing.T) {
	first := newProject(t, fromFile)
	published := first.publish(users(20, "first"))
	second := first.twin(fromFile)
	second.write("users.csv", users(20, "second"))
	for _, command := range [][]string{{"run", "users", "--worker"}, {"rollback", "users", "--worker"}, {"apply"}} {
		contains(t, second.feeder(2, command...), filepath.Join(first.dir, "feeder.yaml"), "site:")
	}
	first.serves(published.Version, "first")

	checkout := first.twin("source: {file: '" + filepath.Join(first.dir, "users.csv") + "'}\nkey: id\n")
	checkout.do(0, "run")
	second.serves(second.do(0, "run", "--take-over").Version, "second")
	first.feeder(2, "run", "users", "--worker")

	moved := filepath.Join(t.TempDir(), "moved")
	must(t, os.Rename(second.dir, moved))
	second.dir = moved
	second.serves(second.publish(users(20, "moved")).Version, "moved")
}

func TestPruningLeavesAnotherProjectsSchedules(t *testing.T) {
	first := newProject(t, fromFile+`schedule: "0 2 3 3 *"`)
	first.apply()
	second := first.twin(fromFile)
	second.write("feeder.yaml", second.editedConfig("  users:", "  others:"))
	testwait.Until(t, "the schedule is listed", func() bool { return strings.Contains(second.feeder(0, "apply", "--prune"), "left alone") })
	equal(t, "the schedule is there", first.status().Schedules[0].Applied, true)
	contains(t, second.feeder(0, "apply", "--prune", "--take-over"), "removed")
}
