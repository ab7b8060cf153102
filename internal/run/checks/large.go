package checks

import (
	"slices"

	"feeder/internal/record"
)

// minLarge is the size up to which a value takes no more room than a Large does.
const minLarge = 64

// Large stands for a text or a list that a sample has no room for. It has what `constant` and `drift` need.
type Large struct {
	Column int `json:"column"`
	// Identity is equal for equal values. Length is that of a list.
	Identity uint64 `json:"identity"`
	Length   int    `json:"length,omitempty"`
}

// abridge returns a row's values with null in place of the large ones, so that they take at most room bytes.
func abridge(row record.Row, room uint64) (values []record.Value, large []Large) {
	if uint64(row.Size()) <= room {
		return row.Values, nil
	}
	values = slices.Clone(row.Values)
	for i, v := range values {
		if uint64(v.Size()) > max(room/uint64(len(values)), minLarge) {
			large = append(large, Large{Column: i, Identity: identity(v), Length: v.Len()})
			values[i] = record.Value{}
		}
	}
	return values, large
}

// AddSamples adds sampled rows as the source gave them.
func (l *Load) AddSamples(samples []Sample, schema record.Schema) error {
	for _, sample := range samples {
		values, err := record.Unpack(string(sample.Packed), schema)
		if err != nil {
			return err
		}
		l.Sample = append(l.Sample, values)
		for _, large := range sample.Large {
			l.large = grown(l.large, len(schema))
			l.large[large.Column] = append(l.large[large.Column], large)
		}
	}
	return nil
}

// AddUnread adds the sampled rows that are not to be read back, and returns the others.
func (l *Load) AddUnread(samples []Sample, schema record.Schema) ([]Sample, error) {
	var unread, others []Sample
	for _, sample := range samples {
		if sample.Unread {
			unread = append(unread, sample)
		} else {
			others = append(others, sample)
		}
	}
	return others, l.AddSamples(unread, schema)
}

// largeIn returns what stands for the sampled values of a column that Sample lacks.
func (l *Load) largeIn(column int) []Large {
	if l.large == nil {
		return nil
	}
	return l.large[column]
}

func (p *points) addLarge(values []Large) {
	for _, v := range values {
		if v.Length > 0 {
			p.numbers = append(p.numbers, float64(v.Length))
		} else {
			p.texts = append(p.texts, uint32(v.Identity))
		}
	}
}
