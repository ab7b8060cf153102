package ruleinput_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"feeder/internal/fault"
	"feeder/internal/kind/rule"
	"feeder/internal/kind/rule/ruleinput"
	"feeder/internal/record"
	"feeder/internal/site/intake"
	"feeder/internal/spec"
)

func decodeOne(mapping spec.Mapping, action, times string) (rule.Rule, error) {
	text := `{"id":"r","updated_at":1772362800000,"item":"a","action":"` + action + `",` + times + `}`
	found, _, err := ruleinput.NewDecoder(mapping, nil).Decode([]gjson.Result{gjson.Parse(text)}, rule.Envelope{}, noon)
	if err != nil {
		return rule.Rule{}, err
	}
	return found[0], nil
}

func TestABlockThatEndsOnTheLastDayStaysInForce(t *testing.T) {
	for _, end := range []string{"253402300799", "253402300799000", "253402300799000000", "2.53402300799e14"} {
		r, err := decodeOne(spec.Mapping{}, "block", `"ends_at":`+end)
		equal(t, err, nil)
		equal(t, r.EndsAt.Format(time.DateTime)+r.Doubt, "9999-12-31 23:59:59")
	}
}

func TestATakedownOutlivesATimeThatCannotBeRead(t *testing.T) {
	for _, times := range []string{
		`"ends_at":"never"`, `"ends_at":-1`, `"ends_at":44409600000`, `"ends_at":999999999999`, `"ends_at":-4852116231933722624`,
		`"ends_at":253402300799000000000`, `"ends_at":[2026,3,1]`, `"ends_at":"01/02/2026"`, `"starts_at":44409600000`,
	} {
		r, err := decodeOne(spec.Mapping{}, "block", times)
		equal(t, err, nil)
		if !r.ActiveAt(noon, "") || !r.EndsAt.IsZero() || !strings.HasPrefix(r.Doubt, strings.Split(times, `"`)[1]) {
			t.Errorf("%s: got %+v", times, r)
		}
		_, err = decodeOne(spec.Mapping{}, "pin", times)
		fails(t, err, fault.BadInput, "s_at")
	}
}

func TestATakedownOutlivesAnEndThatStandsForNone(t *testing.T) {
	// These are -1 in a typed column, SQL Server's blank, and 9999-12-31 after it has overflowed in nanoseconds.
	for _, end := range []string{"1969-12-31T23:59:59.999Z", "1900-01-01 00:00:00", "1816-03-29T05:56:08.066277376Z"} {
		r, err := decodeOne(spec.Mapping{}, "block", `"ends_at":"`+end+`"`)
		equal(t, err, nil)
		equal(t, r.ActiveAt(noon, ""), true)
		equal(t, strings.Contains(r.Doubt, "may stand for no end"), true)
	}
}

func TestARulesTimeTakesItsStatedUnit(t *testing.T) {
	r, err := decodeOne(spec.Mapping{Epoch: map[string]record.EpochUnit{"ends_at": record.Seconds}}, "block", `"ends_at":44409600000`)
	equal(t, err, nil)
	equal(t, r.EndsAt.Format(time.DateOnly)+r.Doubt, "3377-04-14")
}

func TestASnapshotsColumnGivesTheUnitAndItsDoubtsAreListed(t *testing.T) {
	p := spec.Default("editorial")
	p.Source.File = filepath.Join(t.TempDir(), "rules.csv")
	content := `id,updated_at,action,item,ends_at
a,1,block,1,1772373900000
b,1,block,2,253402300799000
c,1,pin,3,16725225600000
d,1,block,4,-1
`
	equal(t, os.WriteFile(p.Source.File, []byte(content), 0o600), nil)
	feed, err := intake.Feed(nil, p)
	equal(t, err, nil)
	snap, err := ruleinput.Pull(t.Context(), feed, p, noon, nil)
	equal(t, err, nil)
	equal(t, summary(snap), "4 read, 0 ignored: a=1 b=2 c=3 d=4")
	equal(t, snap.Rules.First(3)[2].EndsAt.Year(), 2500)
	equal(t, snap.Doubtful.Len(), 1)
	equal(t, snap.Doubtful.First(1)[0].ID, "d")
}
