package checks

import (
	"fmt"
	"slices"

	"feeder/internal/record"
	"feeder/internal/spec"
)

const (
	// minJudgedRows is the smallest load whose columns are held for what their values are.
	minJudgedRows = 100
	// minLostValues is how many values a column must have had for the loss of nine tenths to be no accident.
	minLostValues = 20
	// rareShare is the share of differing values below which a column is a rare flag, which may well be absent for a day.
	rareShare spec.Share = 0.01
	// wideShare is the share of differing values above which a column varies widely. No flag gets there.
	wideShare spec.Share = 0.5
	// zeroRise is by how much the share of zero vectors must rise. Users without history may have had them all along.
	zeroRise spec.Share = 0.2

	day = 24 * 60 * 60
	// A clock's values lie within clockSpread in one load, and move on by at most clockStep to the next.
	clockSpread = 31 * day
	clockStep   = 366 * day
)

// A portion is a share of so many rows.
type portion struct {
	share spec.Share
	of    float64
}

func (p portion) rows() float64 { return float64(p.share) * p.of }

// lostMost reports whether nine tenths have gone, by share and by count. The share alone
// also falls when a table grows, and the count alone when it shrinks.
func lostMost(before, now portion) bool {
	const tenth = 0.1 + 1e-9
	expected := float64(before.share) * min(before.of, now.of)
	return expected >= minLostValues && now.share <= before.share*tenth && now.rows() <= before.rows()*tenth
}

// A columnState is a column's profile, and the number of rows that it describes.
type columnState struct {
	ColumnProfile
	rows int64
}

func (s columnState) content() Content {
	if s.Content == nil {
		return Content{}
	}
	return *s.Content
}

func (s columnState) given() portion   { return portion{1 - s.NullRate, float64(s.rows)} }
func (s columnState) filled() portion  { return portion{1 - s.content().Empty, s.given().rows()} }
func (s columnState) nonZero() portion { return portion{1 - s.content().Zero, s.filled().rows()} }

// A comparison holds a column of a load against the live one, which has no rows if there is none.
type comparison struct {
	column    record.Column
	live, now columnState
	// sample and large have some of the load's filled values, and constant says that all of those are equal.
	sample   []record.Value
	large    []Large
	constant bool
	// vector says that the config declares the column as an embedding.
	vector bool
	// rare is the share of differing live values below which they are not missed.
	rare spec.Share
}

func compare(load Load, column int, live columnState) comparison {
	tally, sample := &load.Tally, filledValues(load.Sample, column)
	content := contentOf(tally, column, sample, load.largeIn(column))
	now := ColumnProfile{NullRate: spec.ShareOf(tally.nulls(column), tally.Valid), Content: &content}
	return comparison{
		column: load.Schema[column], live: live, now: columnState{now, load.Rows}, large: load.largeIn(column),
		sample: sample, constant: tally.constant(column), vector: load.Schema[column].Name == load.Vector.Column, rare: rareShare,
	}
}

func (c comparison) judged() bool { return c.now.rows >= minJudgedRows }

// nulls fails if the column has lost all of its values, or nine tenths of many.
func (c comparison) nulls(limits spec.Validate) Finding {
	f := Finding{Check: "null_rate", Column: c.column.Name, Found: c.now.NullRate.String()}
	if limit, ok := limits.NullRate[c.column.Name]; ok {
		return f.Limit(c.now.NullRate, &limit)
	}
	if c.live.rows == 0 || c.live.NullRate == 1 {
		return f
	}
	gone := c.now.NullRate == 1
	f.Expected, f.Failed = fmt.Sprintf("some values (%s null live)", c.live.NullRate), gone
	if c.judged() && !gone && c.live.given().rows() >= minLostValues {
		f.Expected = fmt.Sprintf("over a tenth of the live values (%s null live)", c.live.NullRate)
		f.Failed = lostMost(c.live.given(), c.now.given())
	}
	return f
}

// values returns the checks that apply to what the column holds. One fault fails only one of them.
func (c comparison) values(limits spec.Validate) Findings {
	if !c.judged() || c.now.NullRate == 1 || slices.Contains(limits.AllowConstant, c.column.Name) {
		return nil
	}
	var findings Findings
	for _, check := range []func() (Finding, bool){c.empties, c.zeros, c.variety} {
		f, applies := check()
		if applies {
			findings = append(findings, f)
		}
		if f.Failed {
			break
		}
	}
	return findings
}

// empties fails if nine tenths of the texts or lists have become empty.
func (c comparison) empties() (_ Finding, applies bool) {
	empty := c.now.content().Empty
	if empty == 0 || c.live.Content == nil || c.live.filled().rows() < minLostValues {
		return Finding{}, false
	}
	return Finding{
		Check: "empty_rate", Column: c.column.Name, Found: empty.String(), Failed: lostMost(c.live.filled(), c.now.filled()),
		Expected: fmt.Sprintf("over a tenth of the live values (%s empty live)", c.live.content().Empty),
	}, true
}

// zeros fails if most embeddings have become zero, or nine tenths of any other lists of numbers.
func (c comparison) zeros() (_ Finding, applies bool) {
	if !isNumberList(c.column.Type) {
		return Finding{}, false
	}
	before, now := c.live.content(), c.now.content()
	f := Finding{Check: "zero_vectors", Column: c.column.Name, Found: now.Zero.String()}
	lost := lostMost(c.live.nonZero(), c.now.nonZero())
	allowed := max(0.5, before.Zero+zeroRise)
	switch {
	case c.embedding() && allowed < 1:
		f.Expected, f.Failed = "at most half", now.Zero > allowed || lost
		if allowed > 0.5 {
			f.Expected = fmt.Sprintf("about the live share (%s)", before.Zero)
		}
	case c.live.Content != nil && c.live.nonZero().rows() >= minLostValues:
		f.Expected, f.Failed = fmt.Sprintf("over a tenth of the live values (%s zero live)", before.Zero), lost
	}
	return f, true
}

// embedding reports whether the column holds vectors of which none should be zero.
func (c comparison) embedding() bool {
	if c.now.filled().rows() < minLostValues {
		return false
	}
	// With nothing but zeros to go by, the length must do.
	onlyZeros := c.live.filled().rows() == 0 && c.now.content().Zero == 1
	long := len(c.sample) > 0 && c.sample[0].Len() >= minEmbedding
	return c.vector || c.now.content().Dense || c.live.content().Dense || onlyZeros && long
}

// variety fails if a column that varied has one value, or if one that varied widely has little else.
func (c comparison) variety() (_ Finding, applies bool) {
	varied := c.live.content().Varied
	missed := portion{varied, c.now.filled().rows()}
	if varied < c.rare || missed.rows() < fewRows-1e-9 {
		return Finding{}, false
	}
	f := Finding{Check: "constant", Column: c.column.Name, Expected: "several values, as live", Found: "several values"}
	switch {
	case !c.constant:
		if value, share, ok := c.nearlyConstant(); ok {
			shown := value.String()
			if value.IsNull() {
				shown = "one large value"
			}
			f.Found, f.Failed = fmt.Sprintf("%.60s in %s of the sampled values", shown, share), true
		}
	case c.clock():
		f.Expected, f.Found = "", "one time, which has moved on"
	case len(c.sample) == 0:
		f.Found, f.Failed = "one value", true
	default:
		f.Found, f.Failed = fmt.Sprintf("only %.60s", c.sample[0].String()), true
	}
	return f, true
}

// nearlyConstant returns the value, and its share, that has all but taken over a column in which none had a majority.
func (c comparison) nearlyConstant() (value record.Value, share spec.Share, ok bool) {
	before := c.live.content()
	if before.Varied <= wideShare {
		return value, 0, false
	}
	value, others, ok := dominant(c.sample, c.large)
	if !ok || !lostMost(portion{before.Varied, c.live.filled().rows()}, portion{others, c.now.filled().rows()}) {
		return value, 0, false
	}
	// A job that touches nearly every row gives them one time, and leaves the rest with theirs.
	t, isTime := timeOf(value)
	return value, 1 - others, !isTime || t < before.Times.Oldest
}

// clock reports whether the column tells when its rows were made. It varies on a day when the job takes a while.
func (c comparison) clock() bool {
	before, now := c.live.content().Times, c.now.content().Times
	if before == (span{}) || now == (span{}) {
		return false
	}
	step := now.Oldest - before.Newest
	return before.Newest-before.Oldest <= clockSpread && step >= 0 && step <= clockStep
}
