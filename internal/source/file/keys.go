package file

import (
	"context"

	"feeder/internal/source"
	"feeder/internal/source/format/text"
)

// realKeys reads the text keys of a format with types of its own as those of a text file are read.
type realKeys struct{ format }

func (s *Source) withRealKeys(f format) format {
	if s.spec.Verbatim {
		return f
	}
	return realKeys{f}
}

func (f realKeys) Plan(ctx context.Context, in source.Input, want source.Want, progress source.Progress) (source.Plan, error) {
	plan, err := f.format.Plan(ctx, in, want, progress)
	plan.TextKeys = text.KeysOf(want, plan.Schema)
	return plan, err
}

func (f realKeys) Opener(plan source.Plan) (source.Opener, error) {
	open, err := f.format.Opener(plan)
	if err != nil {
		return nil, err
	}
	return text.WithRealKeys(plan, open), nil
}
