package ruleinput

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"feeder/internal/fault"
	"feeder/internal/kind/rule"
	"feeder/internal/record"
	"feeder/internal/run/packed"
	"feeder/internal/source"
	"feeder/internal/spec"
)

// MaxRecords bounds a snapshot, which is held in memory in compressed form.
const MaxRecords = 2_000_000

// Snapshot is one complete read of the source. Read is the number of Rules, Ignored and Invalid together.
type Snapshot struct {
	Name string
	// AsOf is the time that the source states, if any, and PulledAt is when the read began.
	AsOf, PulledAt time.Time
	Rules          packed.List[rule.Rule]
	Read, Ignored  int64
	Invalid        packed.List[Invalid]
	// UnreadBlocks counts those among Invalid that may be takedowns.
	UnreadBlocks int64
	// Doubtful are the takedowns among Rules that are in force without a time which could not be read.
	Doubtful packed.List[Invalid]
}

// Flawed returns up to n of the records that become dead letters, the doubtful ones first.
func (s Snapshot) Flawed(n int) []Invalid {
	doubtful := s.Doubtful.First(n)
	return append(doubtful, s.Invalid.First(n-len(doubtful))...)
}

// Invalid is a record that was set aside.
type Invalid struct {
	Position int64  `json:"position"`
	Place    string `json:"place"`
	// ID and Group are empty if they could not be read.
	ID     string `json:"id,omitempty"`
	Group  string `json:"group,omitempty"`
	Column string `json:"column,omitempty"`
	Reason string `json:"reason"`
	// Record is cut short if it is long.
	Record string `json:"record,omitempty"`
}

func (i Invalid) String() string { return i.Place + ": " + i.Reason }

// Pull reads a pipeline's whole snapshot, or fails. After each page it tells progress,
// which may be nil, how many records it has read in all.
func Pull(ctx context.Context, feed source.Feed, p spec.Pipeline, now time.Time, progress func(rows int)) (Snapshot, error) {
	if p.Source.Incremental {
		return Snapshot{}, fault.Config.Errorf("%s: a snapshot holds every rule, so its source cannot have `mode: incremental`", p.Name)
	}
	zone, err := p.Source.Location()
	if err != nil {
		return Snapshot{}, err
	}
	head, err := feed.Head(ctx, source.HeadRequest{Now: now})
	if err != nil {
		return Snapshot{}, err
	}
	pl := puller{decoder: NewDecoder(p.Rules.Snapshot, zone), members: map[uint64]int32{}, Snapshot: Snapshot{Name: head.Name, PulledAt: now}}
	stated := cmp.Or(head.Watermark, source.TimeMark(head.Stated))
	query := source.Query{Head: head, Want: want(p.Rules.Snapshot), Snapshot: true, Identity: p.Rules.Snapshot.Path("id")}
	for page, err := range feed.Scan(ctx, query) {
		if err != nil {
			return Snapshot{}, err
		}
		stated = cmp.Or(page.Watermark, stated)
		pl.take(page)
		if pl.Read > MaxRecords {
			return Snapshot{}, fault.Refused.Errorf("%s has more than %d records, the most that a snapshot may have", head.Name, MaxRecords)
		}
		if progress != nil {
			progress(int(pl.Read))
		}
	}
	if err := ctx.Err(); err != nil {
		return Snapshot{}, err
	}
	if pl.AsOf, err = statedTime(head.Name, stated, now); err != nil {
		return Snapshot{}, err
	}
	if p.Source.Type() == spec.FileSource {
		pl.dropPoints()
	}
	pl.setGroupsAside()
	return pl.Snapshot, nil
}

var wholeFloat = regexp.MustCompile(`^\d+\.0$`)

// floatIDs tells a column of ids that pandas wrote as floats, as it does once any rule leaves it blank.
type floatIDs struct{ some, others bool }

func (f *floatIDs) see(id string) {
	if id != "" && !f.others {
		f.some, f.others = true, !wholeFloat.MatchString(id)
	}
}

func (f *floatIDs) all() bool { return f.some && !f.others }

func (f *floatIDs) read(id string) string {
	if f.all() {
		return strings.TrimSuffix(id, ".0")
	}
	return id
}

func (p *puller) dropPoints() {
	if !p.items.all() && !p.authors.all() {
		return
	}
	var mended packed.List[rule.Rule]
	for r := range p.Rules.All() {
		r.Item, r.Author = p.items.read(r.Item), p.authors.read(r.Author)
		mended.Add(r)
	}
	p.Rules = mended
}

// want asks for every column that could hold a field, as text where the source has no types.
func want(mapping spec.Mapping) source.Want {
	w := source.Want{Loose: true, Held: map[string]record.Type{}}
	if id := mapping.Path("id"); !strings.Contains(id, ".") {
		w.Key = []string{id}
	}
	w.ForeignKeys = []string{mapping.Path("item"), mapping.Path("author")}
	for _, field := range spec.RuleFields() {
		steps := strings.Split(mapping.Path(field), ".")
		for i := range steps {
			if name := strings.Join(steps[:i+1], "."); !slices.Contains(w.Select, name) && !slices.Contains(w.Key, name) {
				w.Select, w.Held[name] = append(w.Select, name), record.String
			}
		}
	}
	return w
}

// statedTime is never after now, so that a clock which is a little ahead removes no new rule.
func statedTime(name string, stated source.Mark, now time.Time) (time.Time, error) {
	if stated.IsZero() {
		return time.Time{}, nil
	}
	t, isTime := stated.Like(source.TimeMark(now)).Time()
	_, isNumber := stated.Number()
	switch {
	case !isTime || isNumber && t.Year() < 2000:
		return time.Time{}, fault.BadInput.Errorf("%s: the watermark %s is not a time; "+
			"point `watermark:` at the time of the snapshot, or leave it out", name, stated)
	case t.After(now.Add(rule.ClockSlack)):
		return time.Time{}, fault.BadInput.Errorf("%s states the time %s, which is in the future; check the source's clock and time zone",
			name, t.Format(time.RFC3339))
	case t.After(now):
		return now.UTC(), nil
	}
	return t, nil
}

type puller struct {
	Snapshot
	decoder *Decoder
	buffer  []byte
	// starts and ends have seen the numbers of those fields so far.
	starts, ends record.EpochTally
	// grouped has the place of each rule that is in a group, in the order of Rules.
	grouped packed.List[place]
	// members counts the rules that wait for each group, by its hash, and oversized has the groups with too many.
	members   map[uint64]int32
	oversized []string
	// items and authors have seen the ids of those fields.
	items, authors floatIDs
}

type place struct {
	Position int64
	Name     string
}

func (p *puller) take(page *source.Page) {
	p.Read += int64(len(page.Rows) + len(page.Rejects))
	p.decoder.columns = map[string]record.Epoch{
		"starts_at": p.tally(&p.starts, page, "starts_at"),
		"ends_at":   p.tally(&p.ends, page, "ends_at"),
	}
	for _, row := range page.Rows {
		item := p.object(page.Schema, row.Values)
		switch r, flaw := p.decoder.decode(item, rule.Envelope{}, p.PulledAt); {
		case flaw != nil:
			if mayBeBlock(r) {
				p.UnreadBlocks++
			}
			p.Invalid.Add(Invalid{
				Position: row.Position, Place: page.Locate(row.Position), ID: r.ID, Group: r.Group,
				Column: p.decoder.mapping.Path(flaw.field), Reason: p.decoder.explain(r.ID, flaw), Record: excerpt(item.Raw),
			})
		case r.Action == ignoreAction:
			p.Ignored++
		default:
			p.keep(r, page, row.Position, item.Raw)
		}
	}
	for _, reject := range page.Rejects {
		if r, ok := p.takedownIn(page.Schema, reject); ok {
			p.keep(r, page, reject.Position, reject.Record)
			continue
		}
		bad := Invalid{
			Position: reject.Position, Place: page.Locate(reject.Position), Column: reject.Column, Reason: reject.Reason,
			Record: excerpt(reject.Record),
		}
		var read rule.Rule
		if gjson.Valid(reject.Record) {
			read, _ = p.decoder.decode(gjson.Parse(reject.Record), rule.Envelope{}, p.PulledAt)
			f := newFields(p.decoder, gjson.Parse(reject.Record))
			bad.ID, bad.Group = f.text("id"), f.text("group")
		}
		if bad.ID == "" && len(reject.Key) == 1 {
			bad.ID = strings.Clone(translate(p.decoder.mapping.Values["id"], strings.TrimSpace(reject.Key[0])))
		}
		if read.Action != ignoreAction && mayBeBlock(read) {
			p.UnreadBlocks++
		}
		p.Invalid.Add(bad)
	}
}

func (p *puller) keep(r rule.Rule, page *source.Page, position int64, text string) {
	p.Rules.Add(r)
	p.items.see(r.Item)
	p.authors.see(r.Author)
	if r.Group != "" {
		p.grouped.Add(place{position, page.Locate(position)})
	}
	if r.Waits() {
		group := xxh3.HashString(r.Group)
		p.members[group]++
		if p.members[group] == rule.MaxGroup+1 {
			p.oversized = append(p.oversized, r.Group)
		}
	}
	if r.Doubt != "" {
		p.Doubtful.Add(Invalid{Position: position, Place: page.Locate(position), ID: r.ID, Reason: rule.Doubt(r), Record: excerpt(text)})
	}
}

// object returns a row as a JSON object without its nulls.
func (p *puller) object(schema record.Schema, values []record.Value) gjson.Result {
	b := p.buffer[:0]
	b = append(b, '{')
	for i, v := range values {
		if v.IsNull() || v.IsNaN() {
			continue
		}
		if len(b) > 1 {
			b = append(b, ',')
		}
		b = v.AppendJSON(append(gjson.AppendJSONString(b, schema[i].Name), ':'))
	}
	b = append(b, '}')
	p.buffer = b
	return gjson.ParseBytes(p.buffer)
}

func excerpt(text string) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), source.MaxExcerpt)], ""))
}

// setGroupsAside moves the members of a group that is too large or has an invalid record to Invalid, except its blocks.
func (p *puller) setGroupsAside() {
	spoiled := map[string]string{}
	for _, group := range p.oversized {
		spoiled[group] = fmt.Sprintf("has more than %d pins, inserts and boosts; divide it, or leave `group` blank", rule.MaxGroup)
	}
	for bad := range p.Invalid.All() {
		if spoiled[bad.Group] == "" {
			spoiled[bad.Group] = "has an invalid member, at " + bad.Place
		}
	}
	delete(spoiled, "")
	if len(spoiled) == 0 {
		return
	}
	nextPlace, stop := iter.Pull(p.grouped.All())
	defer stop()
	var kept packed.List[rule.Rule]
	for r := range p.Rules.All() {
		var at place
		if r.Group != "" {
			at, _ = nextPlace()
		}
		cause, aside := spoiled[r.Group]
		if !aside || r.IsTakedown() {
			kept.Add(r)
			continue
		}
		text, _ := json.Marshal(r) // only a rule that fails its check cannot be encoded
		p.Invalid.Add(Invalid{
			Position: at.Position, Place: at.Name, ID: r.ID, Group: r.Group, Record: excerpt(string(text)),
			Reason: fmt.Sprintf("rule %.80q: its group %.80q %s", r.ID, r.Group, cause),
		})
	}
	p.Rules = kept
}
