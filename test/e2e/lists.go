package e2e

import (
	"fmt"
	"strings"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/run/receipt"
	"feeder/internal/spec"
)

func NewListsProject(t *testing.T, pipeline string) *Project {
	t.Helper()
	return NewProjectOf(t, spec.Lists, localstack.Redis, pipeline)
}

// Ranks checks which version readers see, and that g1 is whole and of the given edition.
func (p *Project) Ranks(version string, n, edition int) {
	p.T.Helper()
	var want []string
	for film := n; film > 0; film-- {
		want = append(want, fmt.Sprintf(`{"id":"%d","score":%d}`, film, film+edition))
	}
	got := p.Get("g1")
	Equal(p.T, "the live version", got.Version, version)
	Equal(p.T, "g1", string(got.Value), "["+strings.Join(want, ",")+"]")
}

// Compared reconciles, and checks the outcome and the differences, less their examples.
func (p *Project) Compared(outcome receipt.Outcome, want receipt.Differences, flags ...string) receipt.Receipt {
	p.T.Helper()
	r := p.Do(map[receipt.Outcome]int{receipt.Differs: 1}[outcome], "reconcile", flags...)
	if r.Differences == nil {
		p.T.Fatalf("nothing was compared: %s", r.Error)
	}
	want.Examples = r.Differences.Examples
	Equal(p.T, "differences", *r.Differences, want)
	Equal(p.T, "outcome", r.Outcome, outcome)
	return r
}
