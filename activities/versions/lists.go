package versions

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/zeebo/xxh3"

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
type listsKind struct{ plainKind }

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

func (listsKind) tasks(version string, plan source.Plan) []LoadTask {
	return []LoadTask{wholeTask(version, plan)}
}

// sampler goes by the size of the input, and not of the lists. Its rows are narrow, as they have little more than a key and a score.
func (listsKind) sampler(plan source.Plan, _ *catalog.Version) checks.Sampler {
	return checks.NewSampler(plan.Rows(), 0)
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
	deduped, err := k.rank(ctx, j, checkpoints(k.Attempt, j), func(list record.Row) error {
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
	return Loaded{}, k.Ledger.Load(j.version.ID).SaveDeduplicated(ctx, deduped)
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
	deduped, err := dedupe(ctx, k.Attempt, j, commit, deduper{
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
	deduped.Lists, deduped.Filtered, deduped.Probes = ranker.Lists, ranker.Filtered, probes.Sorted()
	deduped.Items = items.IDs()
	return deduped, err
}

func (k listsKind) prove(ctx context.Context, j job, load *checks.Load) (proof, error) {
	v, entry := j.version, k.Ledger.Load(j.version.ID)
	deduped, err := entry.Deduplicated(ctx)
	if err != nil {
		return proof{}, err
	}
	account(load, deduped)
	if err := k.Stores.Features.Seal(ctx, v.ID); err != nil {
		return proof{}, err
	}
	count, err := k.Stores.Versions.Count(ctx, v.ID)
	if err != nil {
		return proof{}, err
	}
	stored, err := stored(deduped.Lists, count.Rows, countLists)
	if err != nil {
		return proof{}, err
	}
	if err := dataset.Verify(ctx, k.Stores.Versions, v, deduped.Probes); err != nil {
		return proof{}, err
	}
	samples, err := entry.Samples(ctx)
	if err == nil {
		err = load.AddSamples(samples, v.Schema)
	}
	return proof{keys: count.Rows, findings: checks.Findings{stored, readAsWritten(countLists(int64(len(deduped.Probes))))}}, err
}

func countLists(n int64) string { return english.Plural(int(n), "list", "") }

func (k listsKind) dedupeStored(ctx context.Context, j job, commit commit, how deduper) (ledger.Deduplicated, error) {
	return k.rank(ctx, j, commit, func(list record.Row) error {
		payload := how.payload(nil, list)
		if how.last == nil {
			return nil
		}
		return how.last(list.Key, payload)
	})
}

func (listsKind) sourceRows(list []record.Value) int64 { return lists.Len(list) }

// sampleLive gives rows that have only their score. It also notes some of the lists' items in live's profile.
func (k listsKind) sampleLive(ctx context.Context, live *catalog.Version) (rows [][]record.Value, _ error) {
	const listsRead, scoresOfEach = 32, 256
	keys := checks.Keys(checks.Spread(live.Review.Profile.Probes, listsRead))
	entities, err := k.Stores.Versions.Read(ctx, live.ID, keys)
	if err != nil {
		return nil, err
	}
	items, column := lists.NewItemSample(), live.Schema.Index(k.Pipeline.List.Score)
	for i, entity := range entities {
		if !entity.Found {
			continue
		}
		items.Add(keys[i], entity.Values)
		if column < 0 {
			continue
		}
		for _, score := range lists.Scores(entity.Values, scoresOfEach) {
			row := make([]record.Value, len(live.Schema))
			row[column] = score
			rows = append(rows, row)
		}
	}
	live.Review.Profile.Items = items.IDs()
	return rows, nil
}
