package vectors

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"feeder/internal/localstack"
	"feeder/test/e2e"
)

// sphere returns a CSV of 300 items, which share some random vectors of the given length.
func sphere(distinct int, length float64) string {
	var text strings.Builder
	text.WriteString("id,embedding\n")
	for id := range 300 {
		random, vector := rand.New(rand.NewPCG(uint64(id%distinct), 1)), make([]float32, 64)
		for i := range vector {
			vector[i] = float32(random.NormFloat64())
		}
		scale := float32(length / math.Sqrt(float64(dot(vector, vector))))
		for i := range vector {
			vector[i] *= scale
		}
		fmt.Fprintf(&text, "%d,%q\n", id, e2e.Spelt(vector))
	}
	return text.String()
}

func TestVectorsThatCannotBeRightAreHeldByDefault(t *testing.T) {
	const settings = "source: {file: users.csv}\nkey: id\nvector: {column: embedding, metric: ip}\n"
	v := e2e.NewVectorProject(t, localstack.Milvus, settings+"index: IVF_FLAT")
	heldFor := func(what, check string) {
		t.Helper()
		e2e.Equal(t, "the failed checks of "+what, v.Do(3, "run").Findings.Failed().Names(), []string{check})
	}
	v.Write("users.csv", sphere(20, 1))
	e2e.Equal(t, "duplicates are found with the default nprobe", recallIn(t, v.Do(0, "run")) > 0.9, true)

	v.Write("users.csv", sphere(300, 3))
	heldFor("vectors that are no longer normalised", "norm_drift")
	v.Do(0, "approve")
	v.Write("users.csv", sphere(300, 40))
	heldFor("vectors that are over ten times as long", "norm_drift")

	v.Write("users.csv", sphere(300, 6))
	v.Configure(settings + "index: {type: IVF_FLAT, nlist: 300, nprobe: 1}")
	heldFor("an index that probes one item", "recall")
}
