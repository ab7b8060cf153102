package format

import (
	"context"

	"feeder/internal/source"
	"feeder/internal/source/format/text"
)

// realKeys reads the text keys of a format with types of its own as those of a text file are read.
type realKeys struct{ decoder }

func (p *Parts) withRealKeys(f decoder) decoder {
	if p.spec.Verbatim {
		return f
	}
	return realKeys{f}
}

func (f realKeys) Plan(ctx context.Context, in source.Input, want source.Want, progress source.Progress) (source.Plan, error) {
	plan, err := f.decoder.Plan(ctx, in, want, progress)
	plan.TextKeys = text.KeysOf(want, plan.Schema)
	return plan, err
}

func (f realKeys) Opener(plan source.Plan) (source.Opener, error) {
	open, err := f.decoder.Opener(plan)
	return text.WithRealKeys(plan, open), err
}
