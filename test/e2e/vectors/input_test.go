package vectors

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"feeder/internal/kind/filter"
	"feeder/internal/kind/vectors"
	"feeder/internal/localstack"
	"feeder/internal/record"
	"feeder/internal/run/dlq"
	"feeder/internal/run/receipt"
	"feeder/test/e2e"
)

// A listRow's elements may be null, and so may its list.
type listRow struct {
	id       string
	elements []*float64
}

func numbers(values ...float64) []*float64 {
	elements := []*float64{}
	for _, value := range values {
		elements = append(elements, &value)
	}
	return elements
}

// listTable writes Parquet whose lists have the given child, as Arrow names it item and Spark element.
func listTable(t *testing.T, child string, leaf parquet.Type, rows []listRow) string {
	t.Helper()
	list := parquet.Group{"list": parquet.Repeated(parquet.Group{child: parquet.Optional(parquet.Leaf(leaf))})}
	var table bytes.Buffer
	w := parquet.NewWriter(&table, parquet.NewSchema("rows", parquet.Group{"embedding": parquet.Optional(annotated{list}), "id": parquet.String()}))
	for _, row := range rows {
		var values parquet.Row
		if row.elements == nil {
			values = append(values, parquet.NullValue().Level(0, 0, 0))
		} else if len(row.elements) == 0 {
			values = append(values, parquet.NullValue().Level(0, 1, 0))
		}
		for i, element := range row.elements {
			switch {
			case element == nil:
				values = append(values, parquet.NullValue().Level(min(i, 1), 2, 0))
			case leaf == parquet.FloatType:
				values = append(values, parquet.FloatValue(float32(*element)).Level(min(i, 1), 3, 0))
			default:
				values = append(values, parquet.DoubleValue(*element).Level(min(i, 1), 3, 0))
			}
		}
		_, err := w.WriteRows([]parquet.Row{append(values, parquet.ValueOf(row.id).Level(0, 0, 1))})
		e2e.Must(t, err)
	}
	e2e.Must(t, w.Close())
	return table.String()
}

// annotated marks a group as a list, whatever its children are named.
type annotated struct{ parquet.Group }

func (annotated) Type() parquet.Type { return parquet.List(parquet.String()).Type() }

func TestGoodVectorsAreExactAndBadOnesAreDeadLetters(t *testing.T) {
	rows := []listRow{
		{"null", nil},
		{"empty", numbers()},
		{"holed", append(numbers(1, 2), nil)},
		{"short", numbers(1, 2)},
		{"long", numbers(1, 2, 3, 4)},
		{"nan", numbers(1, math.NaN(), 3)},
		{"infinite", numbers(1, 2, math.Inf(-1))},
		{"zero", numbers(0, 0, 0)},
		{"9007199254740992", numbers(0.1, -2.5, 3)},
		{"9007199254740993", numbers(0.001, 0, 16777216)},
		{"007", numbers(0, 0.7, 0)},
		{`a"b\' or 1`, numbers(-1, 0, 0.3)},
	}
	const bad = 8
	want := []string{"[0.1,-2.5,3]", "[0.001,0,16777216]", "[0,0.7,0]", "[-1,0,0.3]"}
	onBothEditions(t, func(t *testing.T, edition localstack.Service) {
		t.Helper()
		const settings = "key: id\nvector: {column: embedding}\nvalidate: {invalid_rows: 90%}\n"
		v := e2e.NewVectorProject(t, edition, "source: {file: vectors.parquet}\n"+settings)
		v.Worker()
		for child, leaf := range map[string]parquet.Type{"item": parquet.FloatType, "element": parquet.DoubleType} {
			v.Write("vectors.parquet", listTable(t, child, leaf, rows))
			e2e.Equal(t, "counts", v.Do(0, "run").Counts, receipt.Counts{Read: 12, Written: 4, DeadLettered: bad})
			letters := e2e.Report[dlq.DeadLetter](v.Project, "dlq", "list", "users")
			e2e.Equal(t, "dead letters", len(letters), bad)
			for i, row := range rows[:bad] {
				e2e.Equal(t, "the column of "+row.id, letters[i].Column, "embedding")
				e2e.Contains(t, letters[i].Record, `"`+row.id+`"`)
				e2e.Equal(t, row.id+" is found", v.Get(row.id).Found, false)
			}
			for i, row := range rows[bad:] {
				e2e.Equal(t, row.id, string(v.Get(row.id).Value), `{"embedding":`+want[i]+`}`)
			}
			found := v.Search(vectors.Query{Vector: []float32{0, 0, 1}, Limit: 10, Exclude: []string{"007", rows[11].id}})
			e2e.Equal(t, "hits", e2e.HitKeys(found), []string{"9007199254740993", "9007199254740992"})
		}
	})
}

func TestVectorsAreReadFromTextAndMendedByAReplay(t *testing.T) {
	const settings = "key: id\nvector: {column: embedding, metric: l2}\nvalidate: {invalid_rows: 50%}\n"
	v := e2e.NewVectorProject(t, localstack.Milvus, "source: {file: users.csv}\n"+settings)
	v.Publish("id,embedding\n1,\"[1.5, -2, 3e-2]\"\n2,\"{1.5,-2,0.03}\"\n3,[ 1.5 -2.   0.03]\nzero,\"[0,0,0]\"\nmended,\"[1,null,3]\"\n")
	for _, id := range []string{"1", "2", "3"} {
		e2e.Equal(t, id, string(v.Get(id).Value), `{"embedding":[1.5,-2,0.03]}`)
	}
	e2e.Equal(t, "the nearest by distance", e2e.HitKeys(v.Search(vectors.Query{Vector: []float32{0.1, 0, 0}, Limit: 1})), []string{"zero"})
	e2e.Equal(t, "dead letters", v.Status().DeadLetters, 1)

	v.Configure("source: {file: users.jsonl}\n" + settings)
	v.Write("users.jsonl", `{"id":9007199254740992,"embedding":[1,2,3]}
{"id":9007199254740993,"embedding":[3,2,0.1]}
{"id":"mended","embedding":[1,0,3]}
`)
	e2e.Equal(t, "counts of the replay", v.Do(0, "dlq replay").Counts, receipt.Counts{Read: 3, Written: 3})
	e2e.Equal(t, "the greater id", string(v.Get("9007199254740993").Value), `{"embedding":[3,2,0.1]}`)
	e2e.Equal(t, "the mended row", string(v.Get("mended").Value), `{"embedding":[1,0,3]}`)
	e2e.Equal(t, "dead letters", v.Status().DeadLetters, 0)
}

func TestSearchIsFilteredByCarriedFields(t *testing.T) {
	const n = 40
	genres := []string{"drama", `children's "best" \ 日本`}
	v := e2e.NewVectorProject(t, localstack.Milvus, e2e.EmbeddingsFile+"fields: [genre, year]")
	var text strings.Builder
	text.WriteString("id,genre,year,unused,embedding\n")
	for id := 1; id <= n; id++ {
		fmt.Fprintf(&text, "%d,\"%s\",%d,x,%q\n", id, strings.ReplaceAll(genres[id%2], `"`, `""`), 2000+id, e2e.Spelt(e2e.Embedding(id, n, 0)))
	}
	v.Publish(text.String())
	e2e.Equal(t, "a row", string(v.Get("2").Value), `{"embedding":[1,0.125,0,0,0,0,0,0],"genre":"drama","year":2002}`)
	found := v.Search(vectors.Query{Vector: e2e.North(), Limit: 3, Exclude: []string{"5"}, Where: []filter.Condition{
		{Column: "genre", Op: filter.In, Values: []record.Value{record.StringValue(genres[1])}},
		{Column: "year", Op: filter.Greater, Values: []record.Value{record.IntValue(2001)}},
	}})
	e2e.Equal(t, "hits", e2e.HitKeys(found), []string{"3", "7", "9"})
}
