package vectors

import (
	"math"
	"strconv"
	"strings"
	"testing"

	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/spec"
)

func TestCopiesOfOneVectorDoNotFlatterRecall(t *testing.T) {
	for _, c := range []struct{ distinct, copies, want int }{{300, 1, recallQueries}, {5, 30, 5}} {
		items := make([]Sampled, 3000)
		for i := range items {
			items[i] = Sampled{Key: strconv.Itoa(i), Vector: []float32{1, float32(min(i/c.copies, c.distinct-1))}}
		}
		queries, seen := ChooseQueries(items), map[float32]bool{}
		for _, query := range queries {
			seen[query.Vector[1]] = true
		}
		if len(queries) != recallQueries || len(seen) != c.want {
			t.Errorf("of %d vectors, %d queries have %d", c.distinct, len(queries), len(seen))
		}
	}
}

func TestRecallCountsTiesAndNotTheQueryItself(t *testing.T) {
	// Item n lies at n on a line, but for 11 and 12, which lie with 10.
	place := func(n int) []float32 {
		if n == 11 || n == 12 {
			n = 10
		}
		return []float32{float32(n), 1}
	}
	for answers, want := range map[string]string{
		"0 1 2 3 4 5 6 7 8 9 10":   "1.000",
		"0 1 2 3 4 5 6 7 8 9 12":   "1.000",
		"0 1 2 3 4 5 6 7 8 9 11":   "1.000",
		"1 2 3 4 5 6 7 8 9 13 10":  "0.900",
		"0 1 2 3 4 5 6 7 15 20 30": "0.700",
		"0 1 1 1 1 1 1 1 1 1 1":    "0.100",
		"0":                        "0.000",
	} {
		var hits []Hit
		for key := range strings.FieldsSeq(answers) {
			hits = append(hits, Hit{Key: key})
		}
		exact := NewExactScan(spec.L2)
		exact.Ask("0", place(0))
		for n := range 60 {
			n = n * 7 % 60
			exact.Add(strconv.Itoa(n), place(n))
		}
		truth := exact.Nearest()[0]
		right, err := gauge{spec.L2}.countRight(truth, place(0), hits, func(keys []string) (vectors [][]float32, _ error) {
			for _, key := range keys {
				n, err := strconv.Atoi(key)
				if err != nil {
					return nil, err
				}
				vectors = append(vectors, place(n))
			}
			return vectors, nil
		})
		if err != nil {
			t.Fatal(err)
		}
		f := checks.Recall(right, int64(len(truth.Neighbours)), 1, new(spec.Share(0.95)))
		if !strings.Contains(f.Found, want) || f.Failed != (want != "1.000") {
			t.Errorf("answers %s: %v (failed: %t), want %s", answers, f, f.Failed, want)
		}
	}
}

// takesAll is a database that can store any scalar field.
type takesAll struct{ Database }

func (takesAll) Conform(record.Schema, int, []record.Value) (int, string) { return 0, "" }

func TestRuleNamesWhatIsWrongWithAVector(t *testing.T) {
	list := func(numbers ...float64) record.Value {
		values := make([]record.Value, len(numbers))
		for i, n := range numbers {
			values[i] = record.FloatValue(n)
		}
		return record.ListValue(record.Float, values)
	}
	ruleOf := func(metric spec.Metric) *Rule {
		schema := record.Schema{{Name: "v", Type: record.ListOf(record.Float)}}
		return New(takesAll{}, nil).Rule(&catalog.Version{Schema: schema, Vector: spec.Vector{Column: "v", Space: spec.Space{Dimension: 2, Metric: metric}}})
	}
	for want, value := range map[string]record.Value{
		"is empty":                 {},
		"length 0, not 2":          list(),
		"length 3, not 2":          list(1, 2, 3),
		"null or NaN as element 2": record.ListValue(record.Float, []record.Value{record.FloatValue(1), {}}),
		"has NaN as element 1":     list(math.NaN(), 1),
		"infinity as element 2":    list(1, math.Inf(-1)),
		"too large":                list(1e39, 1),
		"zero vector":              list(0, 1e-60),
	} {
		if _, problem := ruleOf(spec.Cosine).Conform([]record.Value{value}); !strings.Contains(problem, want) {
			t.Errorf("%s: got %q, want %q", value, problem, want)
		}
	}
	row := []record.Value{list(0, 0)}
	if _, problem := ruleOf(spec.L2).Conform(row); problem != "" || row[0] != record.VectorValue([]float32{0, 0}) {
		t.Errorf("a zero vector under l2 gave %s, %q", row[0], problem)
	}
}
