package preview

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/tidwall/gjson"

	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/kind/features/realtime"
	"feeder/internal/kind/rule"
	"feeder/internal/kind/rule/ruleconsumer"
	"feeder/internal/kind/rule/ruleinput"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/site/intake"
	"feeder/internal/site/stores"
	"feeder/internal/spec"
)

// OfStream decodes up to limit of the last messages of a pipeline's topic, or else reads the start
// of its newest real-time partition. It returns nil where there is neither.
func OfStream(
	ctx context.Context, cfg *config.Config, p spec.Pipeline, h stores.Pipeline, live *catalog.Version, limit int,
) (preview *Preview, err error) {
	if events := p.Realtime; events.Source.Type() != "" {
		preview = &Preview{Pipeline: p.Name}
		folders := spec.Pipeline{Source: events.Source, Covers: spec.Covers{Zone: p.Covers.Zone}}
		for _, column := range p.Key {
			folders.Key = append(folders.Key, events.Mapping.Path(column))
		}
		if err = preview.plan(ctx, cfg, folders, nil, limit); fault.KindOf(err) == fault.NotReady {
			return nil, nil // a partition that is missing is an empty window
		}
	}
	if h.Topic == nil {
		return preview, err
	}
	topic, err := h.Topic(ctx)
	if err != nil {
		return nil, err
	}
	preview = &Preview{Pipeline: p.Name, Input: "topic " + topic.Name}
	if p.Kind == spec.Rules {
		feed, err := ruleconsumer.New(p, topic, h.Rules, h.Ledger)
		if err != nil {
			return nil, err
		}
		found, invalid, err := feed.Sample(ctx, limit)
		preview.Invalid = invalid
		return preview, cmp.Or(err, preview.addRules(found))
	}
	writer, err := realtime.NewWriter(p, h.Features, h.Ledger)
	if err != nil {
		return nil, err
	}
	preview.Columns, preview.Values, preview.Invalid, err = realtime.Consumer{Writer: writer, Topic: topic}.Sample(ctx, live, limit)
	for _, row := range preview.Values {
		preview.Sample = append(preview.Sample, preview.Columns.AppendJSON(nil, row))
	}
	return preview, err
}

func (v *Preview) pull(ctx context.Context, cfg *config.Config, p spec.Pipeline, limit int) error {
	feed, err := intake.Feed(cfg, p)
	if err != nil {
		return err
	}
	snapshot, err := ruleinput.Pull(ctx, feed, p, time.Now(), nil)
	if err != nil {
		return err
	}
	v.Input, v.Rows = snapshot.Name, &snapshot.Read
	for _, invalid := range snapshot.Flawed(limit) {
		v.Invalid = append(v.Invalid, invalid.String())
	}
	return v.addRules(snapshot.Rules.First(limit))
}

// addRules shows the fields that any of the rules has.
func (v *Preview) addRules(found []rule.Rule) error {
	for _, r := range found {
		document, err := json.Marshal(r)
		if err != nil {
			return err
		}
		v.Sample = append(v.Sample, document)
	}
	v.Values = make([][]record.Value, len(found))
	for _, field := range spec.RuleFields() {
		var guess record.Guess
		for _, document := range v.Sample {
			guess.AddJSON(gjson.GetBytes(document, field))
		}
		if guess.Type() == record.Unknown {
			continue
		}
		v.Columns = append(v.Columns, record.Column{Name: field, Type: guess.Type()})
		for i, document := range v.Sample {
			value, err := record.ParseJSON(gjson.GetBytes(document, field), guess.Type(), nil)
			if err != nil {
				return err
			}
			v.Values[i] = append(v.Values[i], value)
		}
	}
	return nil
}
