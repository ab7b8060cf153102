package rank

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"feeder/internal/record"
	"feeder/internal/spec"
)

const benchFeatures = 20

func benchmark(b *testing.B, rank spec.Rank) {
	b.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	in := &Input{Items: make([]Item, 500)}
	for f := range benchFeatures {
		in.ItemSchema = append(in.ItemSchema, record.Column{Name: fmt.Sprint("x", f), Type: record.Float})
		for i := range in.Items {
			in.Items[i].Values = append(in.Items[i].Values, record.FloatValue(random.Float64()))
		}
	}
	r := ranker(b, rank)
	b.ReportAllocs()
	for b.Loop() {
		must(r.Rank(b.Context(), in))
	}
}

func BenchmarkLinear500Items(b *testing.B) {
	weights := map[string]float64{}
	for f := range benchFeatures {
		weights[fmt.Sprint("x", f)] = 0.5
	}
	benchmark(b, spec.Rank{Linear: weights})
}

// Each tree is full and six levels deep, with random splits.
func Benchmark100Trees500Items(b *testing.B) {
	const splits = 63
	random := rand.New(rand.NewPCG(3, 4))
	list := func(count int, value func(int) any) string {
		texts := make([]string, count)
		for i := range texts {
			texts[i] = fmt.Sprint(value(i))
		}
		return strings.Join(texts, " ")
	}
	children := func(side int) string {
		return list(splits, func(i int) any {
			if child := 2*i + side; child < splits {
				return child
			}
			return ^(2*i + side - splits)
		})
	}
	fraction := func(int) any { return random.Float64() }
	header, _, _ := strings.Cut(constant(0, strings.Fields(list(benchFeatures, func(f int) any { return "x" + strconv.Itoa(f) }))...), "Tree=")
	var trees strings.Builder
	for i := range 100 {
		fmt.Fprintf(&trees, "Tree=%d\nnum_leaves=%d\nnum_cat=0\nsplit_feature=%s\nthreshold=%s\ndecision_type=%s\nleft_child=%s\nright_child=%s\nleaf_value=%s\n",
			i, splits+1, list(splits, func(int) any { return random.IntN(benchFeatures) }), list(splits, fraction),
			list(splits, func(int) any { return 8 + 2*random.IntN(2) }), children(1), children(2), list(splits+1, fraction))
	}
	dir := b.TempDir()
	write(dir, "model.txt", header+trees.String()+"end of trees\nend of parameters\n")
	benchmark(b, spec.Rank{Model: spec.Source{File: dir}})
}
