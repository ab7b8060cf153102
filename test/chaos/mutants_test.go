package chaos

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

// A mutant is Feeder with one safeguard taken out. The campaign must find that out.
type mutant struct {
	name, file, sound, broken string
	// only names the faults that bring it to light soonest, faults is the most to deal, and finding is part of what the checker must say.
	only    []string
	faults  int
	finding string
}

func mutants() []mutant {
	return []mutant{{
		name: "no fence on a rollback's generation", file: "internal/run/catalog/catalog.go",
		sound: "if req.overtaken(c) {", broken: "if false {",
		only: []string{"SIGKILL of a worker"}, faults: 100, finding: "is served after a green run",
	}, {
		name: "the cursor moves before the write", file: "activities/tagsync/chunk.go",
		sound: "if err := writeEntries(ctx, a, chunk); err != nil {",
		// Seq stays as it was. Were it to move too, the next run would miss that write in the index, and read everything again.
		broken: `_, _ = tags.Update(ctx, a.Ledger, a.Run.ID, func(state *tags.State) error {
				defer func(seq int64) { state.Seq = seq }(state.Seq)
				return state.Advance(a.Pipeline, chunk, time.Now().UTC())
			})
			if err := writeEntries(ctx, a, chunk); err != nil {`,
		only: []string{abandonedWrite, "slow connections to redis"}, faults: 100, finding: "promise 7: tags",
	}, {
		name: "the offset moves before the events are applied", file: "internal/kind/features/realtime/partition.go",
		sound: "applied, err := p.applyMessages(ctx, p.plan, p.plan.views, &p.trail, p.number, from.Messages)",
		// The offset must move in Kafka and in the marks as well, as a consumer starts from the lowest.
		broken: `plan := p.plan
			time.AfterFunc(2*checkEvery, func() { _, _ = p.applyMessages(context.Background(), plan, plan.views, new(features.Trail), p.number, from.Messages) })
			applied, err := p.applyMessages(ctx, p.plan, p.plan.views, &p.trail, p.number, nil)`,
		only: []string{"SIGKILL of a worker"}, faults: 20, finding: "promise 8",
	}}
}

func TestEveryMutantCompiles(t *testing.T) {
	for _, m := range mutants() {
		t.Run(m.name, func(t *testing.T) { m.build(t, "feeder/"+path.Dir(m.file)) })
	}
}

func TestCheckerCatchesMutants(t *testing.T) {
	if !*full {
		t.Skip("takes minutes: make chaos")
	}
	for _, m := range mutants() {
		t.Run(m.name, func(t *testing.T) {
			c := newCampaign(t, options{rows: 3000, faults: m.faults, only: m.only, worker: m.build(t, "feeder/cmd/feeder")})
			c.run()
			if len(c.violations) == 0 || !strings.Contains(c.violations[0], m.finding) {
				t.Fatalf("the checker should have said %q:\n%s", m.finding, c.report())
			}
			t.Logf("caught after %d faults: %s", c.total(faultsHeading), c.violations[0])
		})
	}
}

// build compiles a package or a program from the source as the mutant has it, and returns the path of the result.
func (m mutant) build(t *testing.T, target string) string {
	t.Helper()
	original := filepath.Join("..", "..", m.file)
	source, err := os.ReadFile(original)
	must(t, err)
	if strings.Count(string(source), m.sound) != 1 {
		t.Fatalf("%s should have this once: %s", m.file, m.sound)
	}
	dir := t.TempDir()
	changed, overlay, built := filepath.Join(dir, "changed.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "feeder")
	document, err := json.Marshal(map[string]map[string]string{"Replace": {original: changed}})
	must(t, err)
	must(t, os.WriteFile(changed, []byte(strings.Replace(string(source), m.sound, m.broken, 1)), 0o600))
	must(t, os.WriteFile(overlay, document, 0o600))

	// With the test's own setting of the race detector, every other package is in the build cache already.
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	build := exec.CommandContext(t.Context(), "go", "build", fmt.Sprint("-race=", race), "-overlay", overlay, "-o", built, target)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return built
}
