package versions

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/zeebo/xxh3"

	"feeder/activities/step"
	"feeder/internal/kind/lists"
	"feeder/internal/record"
	"feeder/internal/run/catalog"
	"feeder/internal/run/checks"
	"feeder/internal/run/dataset"
	"feeder/internal/run/topn"
	"feeder/internal/source"
	"feeder/internal/store/redis/ledger"
)

// listsKind ranks a whole input in one task, and stores each list as a feature store would a row.
type listsKind struct{ *step.Attempt }

// describe sizes the version as if every list were full, since their number is not known yet.
func (k listsKind) describe(v *catalog.Version, _ source.Input, _ []record.Row, _ *catalog.Version) error {
	entries, top := v.Size.Rows, int64(k.Pipeline.List.Top)
	if len(v.Key) == 1 {
		entries = min(entries, top)
	}
	count := entries/top + 1
	v.Stored, v.Size = lists.Schema(), catalog.Size{Rows: count, RowBytes: v.Size.RowBytes * entries / count}
	return nil
}

func (k listsKind) rule(v *catalog.Version) rowRule {
	score := v.Schema.Index(k.Pipeline.List.Score)
	return func(values []record.Value) (int, string) { return score, lists.Problem(values[score]) }
}

// load always starts from the top. Every attempt writes the same lists, and the ledger counts each row once.
func (k listsKind) load(ctx context.Context, j job, _ LoadTask) (Loaded, error) {
	if _, err := k.Ledger.Load(j.version.ID).Deduplicated(ctx); err == nil {
		return Loaded{}, nil // an earlier run got through, and may have sealed the version
	}
	sink := paced(k.Attempt, featureSinks(k.Attempt, j))()
	var added int64
	sifted, err := k.rank(ctx, j, checkpoints(k.Attempt, j), func(list record.Row) error {
		added++
		sink.Add(list)
		if !sink.Full() {
			return nil
		}
		err := sink.Write(ctx)
		if err == nil {
			k.Tries.Reach(added)
		}
		return err
	})
	if err == nil {
		err = sink.Write(ctx)
	}
	if err != nil {
		return Loaded{}, err
	}
	return Loaded{}, k.Ledger.Load(j.version.ID).SaveDeduplicated(ctx, sifted)
}

// rank gives emit each list of a whole input, as it is stored.
func (k listsKind) rank(ctx context.Context, j job, commit commit, emit func(record.Row) error) (ledger.Deduplicated, error) {
	probes := topn.New(checks.MaxProbes, func(a, b checks.Probe) int {
		return cmp.Compare(xxh3.HashString(a.Key), xxh3.HashString(b.Key))
	})
	items := lists.NewItemSample()
	ranker := lists.Ranker{KeyParts: len(j.version.Key), Top: k.Pipeline.List.Top, Emit: func(list record.Row) error {
		probes.Add(checks.Probe{Key: strings.Clone(list.Key), Digest: checks.Digest(j.version.Stored, list.Values)})
		items.Add(list.Key, list.Values)
		return emit(list)
	}}
	score := j.version.Schema.Index(k.Pipeline.List.Score)
	sifted, err := dedupe(ctx, k.Attempt, j, commit, sifter{
		payload: func(dst []byte, row record.Row) []byte {
			return binary.BigEndian.AppendUint64(dst, math.Float64bits(lists.Score(row.Values[score])))
		},
		last: func(key string, payload []byte) error {
			return ranker.Add(key, math.Float64frombits(binary.BigEndian.Uint64(payload)))
		},
	})
	if err == nil {
		err = ranker.Flush()
	}
	sifted.Lists, sifted.Filtered, sifted.Probes = ranker.Lists, ranker.Filtered, probes.Sorted()
	sifted.Items = items.IDs()
	return sifted, err
}

func (k listsKind) prove(ctx context.Context, j job, load *checks.Load) (proof, error) {
	v, entry := j.version, k.Ledger.Load(j.version.ID)
	sifted, err := entry.Deduplicated(ctx)
	if err != nil {
		return proof{}, err
	}
	account(load, sifted)
	if err := k.Stores.Features.Seal(ctx, v.ID); err != nil {
		return proof{}, err
	}
	count, err := k.Stores.Versions.Count(ctx, v.ID)
	if err != nil {
		return proof{}, err
	}
	stored, err := stored(sifted.Lists, count.Rows, countLists)
	if err != nil {
		return proof{}, err
	}
	if err := dataset.Verify(ctx, k.Stores.Versions, v, sifted.Probes); err != nil {
		return proof{}, err
	}
	samples, err := entry.Samples(ctx)
	if err == nil {
		err = load.AddSamples(samples, v.Schema)
	}
	return proof{keys: count.Rows, findings: checks.Findings{stored, readAsWritten(countLists(int64(len(sifted.Probes))))}}, err
}

func countLists(n int64) string { return english.Plural(int(n), "list", "") }
