package test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"feeder/internal/localstack"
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
		fmt.Fprintf(&text, "%d,%q\n", id, spelt(vector))
	}
	return text.String()
}

func TestVectorsThatCannotBeRightAreHeldByDefault(t *testing.T) {
	const settings = "source: {file: users.csv}\nkey: id\nvector: {column: embedding, metric: ip}\n"
	v := newVectorProject(t, localstack.Milvus, settings+"index: IVF_FLAT")
	heldFor := func(what, check string) {
		t.Helper()
		equal(t, "the failed checks of "+what, v.do(3, "run").Findings.Failed().Names(), []string{check})
	}
	v.write("users.csv", sphere(20, 1))
	equal(t, "duplicates are found with the default nprobe", recallIn(t, v.do(0, "run")) > 0.9, true)

	v.write("users.csv", sphere(300, 3))
	heldFor("vectors that are no longer normalised", "norm_drift")
	v.do(0, "approve")
	v.write("users.csv", sphere(300, 40))
	heldFor("vectors that are over ten times as long", "norm_drift")

	v.write("users.csv", sphere(300, 6))
	v.configure(settings + "index: {type: IVF_FLAT, nlist: 300, nprobe: 1}")
	heldFor("an index that probes one item", "recall")
}
