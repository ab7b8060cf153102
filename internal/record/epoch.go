package record

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// EpochUnit is what an epoch number counts.
type EpochUnit string

// The units.
const (
	Seconds EpochUnit = "s"
	Millis  EpochUnit = "ms"
	Micros  EpochUnit = "us"
	Nanos   EpochUnit = "ns"
)

// units runs from the coarsest to the finest.
var (
	units     = [...]EpochUnit{Seconds, Millis, Micros, Nanos}
	perSecond = [len(units)]int64{1, 1e3, 1e6, 1e9}
)

// ErrEpochUnit marks a number that would be a time if its unit were known.
var ErrEpochUnit = errors.New("write it as a time such as 2026-03-01T14:05:00Z, or state its unit in the source, " +
	"as in `epoch: {COLUMN: ms}` (s, ms, us or ns)")

// The starts of years, in epoch seconds.
const (
	year1     = -62_135_596_800
	year1900  = -2_208_988_800
	year1968  = -63_158_400
	year2107  = 4_323_283_200
	year3000  = 32_503_680_000
	year10000 = 253_402_300_800

	// zoneSlack covers the last day of a year, in any zone.
	zoneSlack = 2 * 24 * 60 * 60
	// plainFrom is in January 1978. An earlier time could also be one before the year 10000 in the next coarser unit.
	plainFrom = (year10000 + zoneSlack) / 1000
)

// Epoch says how a column's numbers are read as times. The zero Epoch knows nothing of the
// column, and takes a number only if it shows its own unit.
type Epoch struct {
	Unit EpochUnit `json:"unit,omitempty"`
	// Sure takes every number in Unit. Otherwise one that looks like something else is refused.
	Sure bool `json:"sure,omitempty"`
	// Mixed says that the column's numbers agree on no unit, so that none is taken.
	Mixed bool `json:"mixed,omitempty"`
}

// StatedEpoch returns the Epoch of a column whose unit is set, and the zero Epoch for no unit.
func StatedEpoch(unit EpochUnit) Epoch { return Epoch{Unit: unit, Sure: unit != ""} }

// Convert is like the function Convert, for a Timestamp or a list of them.
func (e Epoch) Convert(v Value, to Type, zone *time.Location) (Value, error) {
	if v.typ.IsList() && to.IsList() {
		return mapList(v, Timestamp, func(item Value) (Value, error) { return e.Convert(item, Timestamp, zone) })
	}
	if c, ok := countOf(v); ok && to == Timestamp {
		return e.read(c)
	}
	return Convert(v, to, zone)
}

// A count is an epoch number of unknown unit.
type count struct {
	whole int64
	// billionths is the fraction, and has the number's sign.
	billionths int64
	// text is empty for a number that came as an integer.
	text string
}

// IsEpochNumber reports whether v is a number, or the text of one, that some unit could make a time.
func IsEpochNumber(v Value) bool {
	_, ok := countOf(v)
	return ok
}

func countOf(v Value) (count, bool) {
	switch v.typ {
	case Int64:
		return count{whole: v.Int()}, true
	case Float:
		return parseCount(strconv.FormatFloat(v.Float(), 'f', -1, 64))
	case String:
		return parseCount(trim(v.text))
	default:
		return count{}, false
	}
}

func parseCount(text string) (count, bool) {
	var n number
	if !n.scan(text) || n.whole == "" {
		return count{}, false
	}
	if n.exponent {
		return parseExponentCount(text, n)
	}
	digits, _, _ := strings.Cut(text, ".")
	whole, err := strconv.ParseInt(digits, 10, 64)
	c := count{whole: whole, text: text}
	if n.fraction != "" {
		_, billionths := scanDigits((n.fraction + "000000000")[:9], 0, 0)
		c.billionths = int64(billionths)
		if n.negative {
			c.billionths = -c.billionths
		}
	}
	return c, err == nil
}

// parseExponentCount reads 1.7723739E9, as Java writes a double. Those who write E+ may round, so their form must have every digit.
func parseExponentCount(text string, n number) (count, bool) {
	const maxDigits = 19
	power := text[strings.IndexAny(text, "eE")+1:]
	shift, err := strconv.Atoi(power)
	zeros := shift - len(n.fraction)
	if err != nil || !n.point || shift < 0 || shift > maxDigits || zeros > 0 && power[0] == '+' {
		return count{}, false
	}
	whole, _, _ := strings.Cut(text, ".")
	if zeros >= 0 {
		return parseCount(whole + n.fraction + strings.Repeat("0", zeros))
	}
	return parseCount(whole + n.fraction[:shift] + "." + n.fraction[shift:])
}

func (c count) String() string {
	if c.text == "" {
		return strconv.FormatInt(c.whole, 10)
	}
	return c.text
}

func (c count) in(unit int) time.Time {
	per := perSecond[unit]
	return time.Unix(c.whole/per, c.whole%per*(1e9/per)+c.billionths/per)
}

// likelyUnit returns the coarsest unit that makes c a time of this era or a stand-in for "never".
// It is plain if every other unit gives either no time, or one in the weeks around 1970-01-01.
func (c count) likelyUnit() (unit int, plain bool) {
	for unit, per := range perSecond {
		switch seconds := c.whole / per; {
		case seconds >= year1900 && seconds < year2107:
			return unit, seconds >= plainFrom || seconds < year1968
		case standsForNever(seconds):
			return unit, true
		}
	}
	return len(units) - 1, true
}

func standsForNever(seconds int64) bool {
	near := func(start int64) bool { return seconds >= start-zoneSlack && seconds <= start+zoneSlack }
	return near(year10000) || near(year3000) || near(year1) || seconds == 9_999_999_999
}

// lookalike says what else the number may be, if anything.
func (c count) lookalike() string {
	digits, _, _ := strings.Cut(c.String(), ".")
	switch {
	case isCompactDate(digits):
		return "could be a date or an epoch time; write a date as 2026-03-01"
	case c.whole >= 1000 && c.whole < 100_000:
		return "is too small for an epoch time, and may be a year or a spreadsheet's day number; write a date as 2026-03-01"
	}
	return ""
}

func (e Epoch) read(c count) (Value, error) {
	if c.whole == 0 && c.billionths == 0 {
		return TimeValue(time.Unix(0, 0)), nil
	}
	unit := slices.Index(units[:], e.Unit)
	if !e.Sure {
		likely, plain := c.likelyUnit()
		if !plain && c.lookalike() != "" {
			return Value{}, misfit(c.String(), c.lookalike())
		}
		switch {
		case e.Mixed:
			return Value{}, c.doubt("is in a column whose numbers show no one epoch unit")
		case unit < 0 && !plain:
			return Value{}, c.doubt("is a time in more than one epoch unit")
		case unit < 0:
			unit = likely
		case plain && likely != unit:
			return Value{}, c.doubt(fmt.Sprintf("looks like epoch %s, but most of its column is in %s", units[likely], e.Unit))
		}
	}
	if seconds := c.whole / perSecond[unit]; seconds < year1-zoneSlack || seconds > year10000+zoneSlack {
		return Value{}, misfit(c.String(), fmt.Sprintf("as epoch %s is not in the years 1 to 9999", units[unit]))
	}
	return TimeValue(c.in(unit)), nil
}

func (c count) doubt(why string) error {
	return fmt.Errorf("%w; %w", misfit(c.String(), why), ErrEpochUnit)
}

// EpochTally finds the one unit of a column's numbers. Their order does not matter. The zero EpochTally has seen nothing.
type EpochTally struct {
	// By their likely unit: the numbers that show it plainly, those from 1968 to 1977, and those before 1968.
	plain, vague, old [len(units)]int64
	// written says that some cell has a time in words or with separators.
	written bool
}

// Add takes in a cell. What is no number, nor a list of them, does not count.
func (t *EpochTally) Add(v Value) {
	if v.typ.IsList() {
		for item := range v.Elements() {
			t.Add(item)
		}
		return
	}
	c, ok := countOf(v)
	if !ok {
		t.written = t.written || isWrittenTime(v)
		return
	}
	// A small number, such as 0 or -1, stands for no time in any unit.
	const least = 1e6
	switch unit, plain := c.likelyUnit(); {
	case plain:
		t.plain[unit]++
		if c.whole < 0 && !standsForNever(c.whole/perSecond[unit]) {
			t.old[unit]++
		}
	case math.Abs(float64(c.whole)) >= least && c.lookalike() == "":
		t.vague[unit]++
	}
}

func isWrittenTime(v Value) bool {
	t, err := Convert(v, Timestamp, nil)
	return err == nil && !t.IsNull()
}

// Settled reports whether the column has times and no numbers, or many numbers that all show one unit and a time since 1978.
// Any later number that does not fit is then refused.
func (t *EpochTally) Settled() bool {
	const enough = 10_000
	most, all := slices.Max(t.plain[:]), sum(t.plain[:])+sum(t.vague[:])
	return all == 0 && t.written || most == all && most >= enough && sum(t.old[:]) == 0
}

// Epoch takes the unit that some number shows plainly, and that more numbers speak for than against.
func (t *EpochTally) Epoch() Epoch {
	var found []Epoch
	for unit, name := range units {
		others := sum(t.plain[:]) - t.plain[unit]
		tooLarge := sum(t.vague[unit+1:])
		if t.plain[unit] > 0 && t.plain[unit]+t.vague[unit] > others+tooLarge {
			// A column that goes back to the years around 1970 has a few times in its first weeks, which look like a coarser unit.
			early := t.vague[unit] + t.old[unit]
			found = append(found, Epoch{Unit: name, Sure: early > others})
		}
	}
	if len(found) == 1 {
		return found[0]
	}
	return Epoch{Mixed: sum(t.plain[:]) > 0}
}

func sum(counts []int64) (total int64) {
	for _, n := range counts {
		total += n
	}
	return total
}
