package chaos

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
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

// Without -full, this only shows that each mutant still fits the source.
func TestCheckerCatchesMutants(t *testing.T) {
	for _, m := range mutants() {
		t.Run(m.name, func(t *testing.T) {
			path, err := filepath.Abs(filepath.Join("..", "..", m.file))
			must(t, err)
			source, err := os.ReadFile(path)
			must(t, err)
			if strings.Count(string(source), m.sound) != 1 {
				t.Fatalf("%s should have this once: %s", m.file, m.sound)
			}
			if !*full {
				return
			}
			c := newCampaign(t, options{rows: 3000, faults: m.faults, only: m.only, worker: build(t, path, strings.Replace(string(source), m.sound, m.broken, 1))})
			c.run()
			if len(c.violations) == 0 || !strings.Contains(c.violations[0], m.finding) {
				t.Fatalf("the checker should have said %q:\n%s", m.finding, c.report())
			}
			t.Logf("caught after %d faults: %s", c.total(faultsHeading), c.violations[0])
		})
	}
}

// build returns feeder as it would be with other text in one file.
func build(t *testing.T, path, text string) string {
	t.Helper()
	dir := t.TempDir()
	changed, overlay, program := filepath.Join(dir, "changed.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "feeder")
	document, err := json.Marshal(map[string]map[string]string{"Replace": {path: changed}})
	must(t, err)
	must(t, os.WriteFile(changed, []byte(text), 0o600))
	must(t, os.WriteFile(overlay, document, 0o600))
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-overlay", overlay, "-o", program, "feeder/cmd/feeder").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return program
}
