package checks_test

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"
	"time"

	"feeder/internal/record"
	"feeder/internal/run/checks"
	"feeder/internal/spec"
)

func each(n int, value func(i int) record.Value) data {
	var d data
	for i := range n {
		d.values = append(d.values, value(i))
	}
	return d
}

func counting(i int) record.Value { return record.IntValue(int64(i)) }
func named(i int) record.Value    { return record.StringValue(fmt.Sprint("name", i)) }

func embedded(i int) record.Value {
	return record.DoublesValue([]float64{math.Sin(float64(i + 1)), math.Cos(float64(i + 1)), 0.25, -0.5})
}

func oneHot(i int) record.Value {
	vector := make([]float64, 4)
	vector[i%4] = 1
	return record.DoublesValue(vector)
}

func TestCollapsedColumns(t *testing.T) {
	var (
		zero    = record.DoublesValue(make([]float64, 4))
		noon    = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
		text    = record.StringValue
		yes, no = record.BoolValue(true), record.BoolValue(false)
		float   = record.FloatValue
	)
	before := func(step time.Duration) func(int) record.Value {
		return func(i int) record.Value { return record.TimeValue(noon.Add(-time.Duration(i) * step)) }
	}
	tomorrow := rows(200, record.TimeValue(noon.AddDate(0, 0, 1)))
	sampleMissesTheLast := func(l *checks.Load) { l.Sample = l.Sample[:len(l.Sample)-1] }
	declared := func(l *checks.Load) { l.Vector = spec.Vector{Column: "x", Space: spec.Space{Dimension: 4}} }
	for name, tt := range map[string]struct {
		live, next data
		want       string
	}{
		"zeroed":                        {each(100, counting), rows(100, counting(0)), "constant.x"},
		"zeroed, under 100 rows":        {each(99, counting), rows(99, counting(0)), ""},
		"zeroed, beside nulls":          {each(200, counting), ones(150).and(50, null), "constant.x"},
		"multiplied by zero":            {rows(100, float(1)).and(100, float(-1)), rows(100, float(0)).and(100, float(math.Copysign(0, -1))), "constant.x"},
		"one text":                      {each(200, named), rows(200, text("unknown")), "constant.x"},
		"one vector":                    {each(200, embedded), rows(200, embedded(1)), "constant.x"},
		"a common flag":                 {rows(900, yes).and(100, no), rows(1000, yes), "constant.x"},
		"a rare flag":                   {rows(3980, no).and(20, yes), rows(4000, no), ""},
		"a flag in a few rows":          {rows(195, no).and(5, yes), rows(200, no), ""},
		"a flag that the sample misses": {rows(100, no).and(100, yes), rows(199, no).and(1, yes).with(sampleMissesTheLast), ""},
		"constant from the start":       {next: ones(200)},

		"all but zeroed":          {each(300, counting), rows(298, counting(0)).and(2, two), "constant.x"},
		"all but one text":        {each(300, named), each(12, named).and(288, text("unknown")), "constant.x"},
		"a tenth still varies":    {each(300, counting), each(30, counting).and(270, counting(0)), ""},
		"a sparse count thinning": {each(120, counting).and(180, counting(0)), rows(298, counting(0)).and(2, two), ""},
		"an even flag tipping":    {rows(150, yes).and(150, no), rows(298, no).and(2, yes), ""},
		"new rows with a default": {each(100, counting), each(100, counting).and(5000, counting(0)), ""},
		"a clock with stragglers": {each(300, before(1000*time.Minute)), each(2, before(time.Hour)).and(298, tomorrow.values[0]), ""},
		"a clock all but reset":   {each(300, before(time.Second)), each(2, before(time.Hour)).and(298, record.TimeValue(time.Unix(0, 0))), "constant.x"},

		"a date that moves":           {rows(200, text("2026-03-01")), rows(200, text("2026-03-02")), ""},
		"a clock that varied":         {each(200, before(time.Second)), tomorrow, ""},
		"a date that varied":          {rows(100, counting(20260228)).and(100, counting(20260301)), rows(200, counting(20260302)), ""},
		"a date as text that varied":  {rows(100, text("2026-02-28")).and(100, text("2026-03-01")), rows(200, text("2026-03-02")), ""},
		"a clock reset to 1970":       {each(200, before(time.Second)), rows(200, record.TimeValue(time.Unix(0, 0))), "constant.x"},
		"an epoch time that varied":   {rows(100, counting(1772366400)).and(100, counting(1772366401)), rows(200, counting(1772452800)), ""},
		"ages that are all 999":       {each(100, counting), rows(100, counting(999)), "constant.x"},
		"ratings that are all 5":      {rows(100, counting(1)).and(100, counting(5)), rows(200, counting(5)), "constant.x"},
		"birthdays that are tomorrow": {each(200, before(1000*time.Hour)), tomorrow, "constant.x"},

		"39% null to 99%":       {each(61, counting).and(39, null), ones(1).and(99, null), "null_rate.x"},
		"nine tenths null":      {ones(1000), ones(100).and(900, null), "null_rate.x"},
		"under nine tenths":     {ones(1000), ones(101).and(899, null), ""},
		"a few values going":    {ones(12).and(988, null), ones(1).and(999, null), ""},
		"new rows with no data": {ones(100), ones(100).and(5000, null), ""},
		"texts turning empty":   {each(200, named), each(5, named).and(195, text("")), "empty_rate.x"},
		"lists turning empty":   {each(200, embedded), rows(200, record.DoublesValue(nil)), "empty_rate.x"},
		"lists staying empty":   {each(30, embedded).and(900, record.DoublesValue(nil)), each(25, embedded).and(900, record.DoublesValue(nil)), ""},

		"zero vectors":                 {each(200, embedded), rows(200, zero), "zero_vectors.x"},
		"mostly zero vectors":          {each(200, embedded), each(80, embedded).and(120, zero), "zero_vectors.x"},
		"zero vectors at first":        {next: rows(200, zero), want: "zero_vectors.x"},
		"mostly zero at first":         {next: each(40, embedded).and(160, zero), want: "zero_vectors.x"},
		"declared, and mostly zero":    {next: each(40, oneHot).and(160, zero).with(declared), want: "zero_vectors.x"},
		"some users with no history":   {next: each(120, embedded).and(80, zero)},
		"a few more with no history":   {each(110, embedded).and(90, zero), each(95, embedded).and(105, zero), ""},
		"zero vectors, once approved":  {rows(200, zero), rows(200, zero), ""},
		"sparse lists at first":        {next: each(5, oneHot).and(195, zero)},
		"sparse, and the sample blank": {next: rows(199, zero).and(1, oneHot(0)).with(sampleMissesTheLast)},
		"sparse lists thinning":        {each(120, oneHot).and(80, zero), each(50, oneHot).and(150, zero), ""},
		"one-hot lists zeroed":         {each(200, oneHot), rows(200, zero), "zero_vectors.x"},
	} {
		t.Run(name, func(t *testing.T) { wantHeldBy(t, evaluate(defaults, tt.live, tt.next), tt.want) })
	}
}

func TestLimitsReplaceTheDefaultsOnColumns(t *testing.T) {
	wantHeldBy(t, evaluate(spec.Validate{AllowConstant: []string{"x"}}, each(200, counting), ones(200)), "")
	wantHeldBy(t, evaluate(spec.Validate{NullRate: map[string]spec.Share{"x": 0.99}}, ones(200), ones(2).and(198, null)), "")
	wantHeldBy(t, evaluate(spec.Validate{MaxDrop: new(spec.Share(0.2))}, ones(10), ones(7)), "row_count.max_drop")
}

func TestAColumnIsConstantOnlyIfEveryShardAgrees(t *testing.T) {
	followedBy := func(later checks.Tally) data {
		return ones(200).with(func(l *checks.Load) { l.Tally.Add(later) })
	}
	live := ones(100).and(100, two)
	wantHeldBy(t, evaluate(defaults, live, followedBy(ones(5).load(defaults).Tally)), "constant.x")
	wantHeldBy(t, evaluate(defaults, live, followedBy(rows(5, two).load(defaults).Tally)), "")
	uncounted := checks.Tally{Valid: 5, Nulls: []int64{0}}
	wantHeldBy(t, evaluate(defaults, live, followedBy(uncounted)), "")
}

func TestANearCollapseIsHeldWithoutAStoredProfileOfTheContent(t *testing.T) {
	live, next := each(300, counting).load(defaults), rows(298, counting(0)).and(2, two).load(defaults)
	profile, _ := checks.Evaluate(defaults, live, nil)
	profile.Columns[0].Content = nil
	profile.Complete(live.Sample)
	_, findings := checks.Evaluate(defaults, next, &checks.Baseline{Key: live.Key, Schema: live.Schema, Profile: profile})
	wantHeldBy(t, findings, "constant.x")

	var survey checks.Survey
	for i, row := range next.Sample {
		survey.Add(fmt.Sprint("key", i), row)
	}
	wantHeldBy(t, survey.Judge(defaults, next.Schema, live.Sample[:len(survey.Keys())], true), "constant.x")
}

func TestFormOfIDs(t *testing.T) {
	ids := func(format string, first, n int) []string {
		var all []string
		for i := range n {
			all = append(all, fmt.Sprintf(format, first+i))
		}
		return all
	}
	items := func(ids []string) data { return ones(5).with(func(l *checks.Load) { l.Items = ids }) }
	for name, tt := range map[string]struct {
		live, next []string
		want       string
	}{
		"as floats":          {ids("%d", 1, 50), ids("%d.0", 1, 50), "id_form"},
		"with a prefix":      {ids("%d", 1, 50), ids("movie:%d", 900, 50), "id_form"},
		"without the prefix": {ids("m%d", 1, 50), ids("%d", 1, 50), "id_form"},
		"another prefix":     {ids("movie:%d", 1, 50), ids("film:%d", 1, 50), "id_form"},
		"padded":             {ids("%d", 1, 50), ids("%07d", 1, 50), "id_form"},
		"in upper case":      {ids("%xa", 1, 50), ids("%XA", 1, 50), "id_form"},
		"a few as floats":    {ids("%d", 1, 3), ids("%d.0", 1, 3), "id_form"},
		"all new":            {ids("%d", 1, 50), ids("%d", 99990, 50), ""},
		"other hashes":       {ids("%x", 0xabc0, 50), ids("%x", 0x12d00, 50), ""},
		"some of a new kind": {ids("video:%d", 1, 50), append(ids("video:%d", 1, 30), ids("post:%d", 1, 20)...), ""},
		"one kind leaving":   {append(ids("tv:%d", 1, 6), ids("movie:%d", 1, 4)...), ids("movie:%d", 1, 10), ""},
		"most as floats":     {ids("%d", 1, 20), append(ids("%d.0", 1, 15), ids("%d", 16, 5)...), "id_form"},
		"a few other names":  {[]string{"up", "heat"}, []string{"toy-story-2", "blade-2"}, ""},
	} {
		t.Run(name, func(t *testing.T) { wantHeldBy(t, evaluate(defaults, items(tt.live), items(tt.next)), tt.want) })
	}
}

func TestOnlyAFindingWithALimitPasses(t *testing.T) {
	const stored = `[{"check":"a","expected":"1","found":"1","failed":false},{"check":"b","found":"2","failed":false},
		{"check":"c","expected":"1","found":"3","failed":true},{"check":"d","expected":"1","found":"4","failed":false,"result":"approved"}]`
	var findings checks.Findings
	if err := json.Unmarshal([]byte(stored), &findings); err != nil {
		t.Fatal(err)
	}
	if got, want := findings.Summary(), "1 of 3 passed, 1 approved, 1 measured with no limit"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	got, err := json.Marshal(findings[1])
	if want := `{"check":"b","found":"2","failed":false,"result":"measured"}`; err != nil || string(got) != want {
		t.Errorf("got %s and %v, want %s", got, err, want)
	}
}

func BenchmarkMeter(b *testing.B) {
	row := record.Row{Values: make([]record.Value, 20)}
	inputs := [][]record.Value{make([]record.Value, 20), make([]record.Value, 20)}
	for n, values := range inputs {
		for i := range values {
			values[i] = counting(i + n)
		}
		values[0], values[1], values[2] = named(n), named(0), embedded(n)
	}
	var tally checks.Tally
	for b.Loop() {
		row.Values = inputs[tally.Valid%2]
		checks.Meter{}.Count(&tally, row)
	}
}
