package checks_test

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/run/checks"
	"feeder/internal/spec"
)

var (
	null     record.Value
	one      = record.IntValue(1)
	two      = record.IntValue(2)
	defaults = spec.Default("users").Validate
)

// data is the one column, x, of an input whose keys count up from firstKey.
type data struct {
	values   []record.Value
	firstKey int
	edit     func(*checks.Load)
}

func rows(n int, v record.Value) data { return data{values: slices.Repeat([]record.Value{v}, n)} }
func ones(n int) data                 { return rows(n, one) }

func (d data) and(n int, v record.Value) data {
	d.values = slices.Concat(d.values, rows(n, v).values)
	return d
}

func (d data) with(edit func(*checks.Load)) data {
	d.edit = edit
	return d
}

func (d data) from(firstKey int) data {
	d.firstKey = firstKey
	return d
}

func (d data) load(limits spec.Validate) checks.Load {
	load := checks.Load{
		Key: []string{"id"}, Schema: record.Schema{{Name: "x", Type: record.Int64}}, Rows: int64(len(d.values)), Digests: map[string]string{},
		Locate: func(position int64) string { return fmt.Sprint("line ", position) },
	}
	if len(d.values) > 0 {
		load.Schema[0].Type = d.values[0].Type()
	}
	meter := checks.NewMeter(load.Schema, limits)
	for i, v := range d.values {
		row := record.Row{Position: int64(i + 1), Key: strconv.Itoa(d.firstKey + i), Values: []record.Value{v}}
		probe := checks.NewSampler(1, 0).Sample(load.Schema, row).Probe
		meter.Count(&load.Tally, row)
		load.Sample, load.Probes, load.Digests[row.Key] = append(load.Sample, row.Values), append(load.Probes, probe), probe.Digest
	}
	if d.edit != nil {
		d.edit(&load)
	}
	return load
}

// evaluate checks next against live, which is a first publish if live has no rows.
func evaluate(limits spec.Validate, live, next data) checks.Findings {
	var baseline *checks.Baseline
	if len(live.values) > 0 {
		load := live.load(limits)
		profile, _ := checks.Evaluate(limits, load, nil)
		baseline = &checks.Baseline{Key: load.Key, Schema: load.Schema, Profile: profile}
	}
	_, findings := checks.Evaluate(limits, next.load(limits), baseline)
	return findings
}

func wantHeldBy(t *testing.T, findings checks.Findings, want string) {
	t.Helper()
	var names []string
	for _, f := range findings.Failed() {
		names = append(names, f.Name())
	}
	if got := strings.Join(names, " "); got != want {
		t.Errorf("held by %q, want %q: %s", got, want, findings.Failed())
	}
}

func invalid(n int64) func(*checks.Load) { return func(l *checks.Load) { l.Tally.Invalid = n } }

func duplicates(n int64) func(*checks.Load) {
	return func(l *checks.Load) { l.Rows, l.Duplicates = l.Rows-n, n }
}

func stated(n int64) func(*checks.Load) {
	return func(l *checks.Load) { l.StatedRows, l.Tally.Invalid = &n, 1 }
}

func list(values ...record.Value) record.Value { return record.ListValue(values[0].Type(), values) }

func TestDefaultsHoldWhatIsAlmostSurelyWrongAndNothingElse(t *testing.T) {
	half := record.FloatValue(0.5)
	added := func(l *checks.Load) {
		l.Schema, l.Sample = append(l.Schema, record.Column{Name: "y", Type: record.Bool}), nil
	}
	for name, tt := range map[string]struct {
		live, next data
		want       string
	}{
		"a first row":                   {next: ones(1)},
		"a first load of nothing":       {next: ones(0), want: "row_count.min"},
		"the same again":                {ones(100), ones(100), ""},
		"losing 20%":                    {ones(100), ones(80), ""},
		"losing a row more than 20%":    {ones(100), ones(79), "row_count.max_drop"},
		"losing 10 rows of 11":          {ones(11), ones(1), ""},
		"losing 11 rows of 12":          {ones(12), ones(1), "row_count.max_drop"},
		"losing all of a few":           {ones(3), ones(0), "row_count.min row_count.max_drop"},
		"replacing every key":           {ones(11), ones(11).from(11), "max_lost"},
		"replacing every key of a few":  {ones(10), ones(10).from(10), ""},
		"growing a hundredfold":         {ones(10), ones(1000), ""},
		"changing every value":          {ones(100), rows(100, two), ""},
		"1 invalid row in 1,000":        {next: ones(999).with(invalid(1))},
		"1 invalid row in 999":          {next: ones(998).with(invalid(1)), want: "invalid_rows"},
		"one duplicate key":             {next: ones(5000).with(duplicates(1)), want: "duplicate_keys"},
		"a manifest counts bad rows":    {next: ones(2000).with(stated(2001))},
		"a manifest one row off":        {next: ones(2000).with(stated(2000)), want: "manifest"},
		"a column nearly all null":      {ones(100), ones(1).and(99, null), "null_rate.x"},
		"a column turning null":         {ones(1).and(99, null), rows(100, null), "null_rate.x"},
		"a column turning NaN":          {rows(5, half), rows(5, record.FloatValue(math.NaN())), "null_rate.x"},
		"a column staying null":         {rows(5, null), rows(5, null), ""},
		"a null column filling":         {rows(5, null), ones(5), ""},
		"a new column":                  {ones(5), ones(5).with(added), ""},
		"a dropped column":              {ones(5).with(added), ones(5), "schema.y"},
		"another key":                   {ones(5), ones(5).with(func(l *checks.Load) { l.Key = []string{"uid"} }), "schema"},
		"integers turning floats":       {ones(5), rows(5, half), ""},
		"floats turning integers":       {rows(5, half), ones(5), "schema.x"},
		"integers turning text":         {ones(5), rows(5, record.StringValue("1")), "schema.x"},
		"integers turning lists":        {ones(5), rows(5, list(one)), "schema.x"},
		"lists of nulls getting values": {rows(5, list(null)), rows(5, list(one)), ""},
	} {
		t.Run(name, func(t *testing.T) { wantHeldBy(t, evaluate(defaults, tt.live, tt.next), tt.want) })
	}
}

func TestEachLimitAtItsBoundary(t *testing.T) {
	share := func(s spec.Share) *spec.Share { return &s }
	ranged := spec.Validate{Range: map[string]spec.Range{"x": {Min: new(1.0), Max: new(2.0)}}}
	for _, tt := range []struct {
		limits         spec.Validate
		within, beyond data
		want           string
	}{
		{spec.Validate{MinRows: 95}, ones(95), ones(94), "row_count.min: expected at least 95 rows, found 94 rows"},
		{spec.Validate{MaxDrop: share(0.07)}, ones(93), ones(92), "row_count.max_drop: expected at most 7%, found 8% (100 rows live, 92 now)"},
		{spec.Validate{MaxDrop: share(0.2)}, ones(80), ones(79), "row_count.max_drop: expected at most 20%, found 21% (100 rows live, 79 now)"},
		{spec.Validate{MaxDrop: share(0.7)}, ones(30), ones(29), "row_count.max_drop: expected at most 70%, found 71% (100 rows live, 29 now)"},
		{spec.Validate{MaxGrowth: share(0)}, ones(100), ones(101), "row_count.max_growth: expected at most 0%, found 1% (100 rows live, 101 now)"},
		{spec.Validate{MaxLost: share(0.1)}, ones(100).from(10), ones(100).from(11), "max_lost: expected at most 10%, found 11% (11 of 100 sampled live keys)"},
		{spec.Validate{MaxChanged: share(0.1)}, ones(90).and(10, two), ones(89).and(11, two), "max_changed: expected at most 10%, found 11% (11 of 100 sampled live keys)"},
		{spec.Validate{InvalidRows: 0.02}, ones(98).with(invalid(2)), ones(97).with(invalid(3)), "invalid_rows: expected at most 2%, found 3% (3 of 100 rows)"},
		{spec.Validate{DuplicateKeys: 0.02}, ones(100).with(duplicates(2)), ones(100).with(duplicates(3)), "duplicate_keys: expected at most 2%, found 3% (3 of 100 rows)"},
		{spec.Validate{NullRate: map[string]spec.Share{"x": 0.01}}, ones(99).and(1, null), ones(98).and(2, null), "null_rate.x: expected at most 1%, found 2%"},
		{ranged, ones(98).and(1, two).and(1, null), ones(98).and(1, record.IntValue(3)).and(1, record.IntValue(0)), "range.x: expected at least 1 and at most 2, found 2 rows outside, as in line 99: 3"},
		{spec.Validate{Drift: map[string]float64{"x": 0.1}}, ones(99).and(1, two), ones(98).and(2, two), "drift.x: expected PSI at most 0.1, found PSI 0.106"},
	} {
		check, _, _ := strings.Cut(tt.want, ":")
		t.Run(check, func(t *testing.T) {
			wantHeldBy(t, evaluate(tt.limits, ones(100), tt.within), "")
			if got := evaluate(tt.limits, ones(100), tt.beyond).Failed().String(); got != tt.want {
				t.Errorf("got  %s\nwant %s", got, tt.want)
			}
		})
	}
}

func TestRangeLooksIntoLists(t *testing.T) {
	limits := spec.Validate{Range: map[string]spec.Range{"x": {Max: new(1.0)}}}
	got := evaluate(limits, data{}, rows(1, list(one, null)).and(1, list(one, two, two))).Failed().String()
	if want := "range.x: expected at most 1, found 1 row outside, as in line 2: 2"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLimitsThatCannotBeMeasuredAreMistakes(t *testing.T) {
	schema := record.Schema{{Name: "name", Type: record.String}, {Name: "scores", Type: record.ListOf(record.Float)}, {Name: "empty"}}
	for want, limits := range map[string]spec.Validate{
		"":                          {Range: map[string]spec.Range{"scores": {}, "empty": {}}, Drift: map[string]float64{"name": 1, "dropped": 1}},
		`null_rate names "nom"`:     {NullRate: map[string]spec.Share{"nom": 0}},
		`names the key column`:      {Drift: map[string]float64{"id": 1}},
		`"name" was read as string`: {Range: map[string]spec.Range{"name": {}}},
	} {
		err := checks.Applicable(limits, []string{"id"}, schema, record.Schema{{Name: "dropped"}})
		if (err == nil) != (want == "") || err != nil && (fault.KindOf(err) != fault.Config || !strings.Contains(err.Error(), want)) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLosingMostKeysIsAMassDeletion(t *testing.T) {
	wantHeldBy(t, evaluate(defaults, ones(100), ones(100).from(99)), "max_lost")
}
