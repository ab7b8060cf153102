package rulestore_test

import (
	"errors"
	"path/filepath"
	"testing"
	"time"

	"feeder/internal/kind/rule"
	"feeder/internal/localstack/testwait"
)

const part = "cms/0"

// seek claims the part as a consumer does, and returns the claim.
func (f *fixture) seek(topicID string, next int64) string {
	f.t.Helper()
	at, _, err := f.Claim(f.t.Context(), part)
	f.must(err)
	f.must(f.Seek(f.t.Context(), part, rule.Position{Claim: at.Claim, TopicID: topicID, Next: next}))
	return at.Claim
}

// deliver applies a message for each rule, from an offset on.
func (f *fixture) deliver(claim string, from int64, list ...rule.Rule) {
	f.t.Helper()
	batch := rule.Batch{Part: part, Claim: claim, From: from, Next: from + int64(len(list))}
	for i, r := range list {
		batch.Changes = append(batch.Changes, rule.Change{Rule: r, Offset: from + int64(i)})
	}
	_, err := f.Apply(f.t.Context(), batch)
	f.must(err)
}

func (f *fixture) progress() rule.Progress {
	f.t.Helper()
	progress, err := f.Progress(f.t.Context())
	f.must(err)
	return progress
}

func (f *fixture) next() int64 { return f.progress().Parts[part].Next }

// catchUp says that the topic ended at an offset so long ago.
func (f *fixture) catchUp(topicID string, end int64, ago time.Duration) {
	f.t.Helper()
	head := rule.Head{Topic: "cms", TopicID: topicID, Ends: map[string]int64{part: end}, At: f.progress().Now.Add(-ago)}
	f.must(f.CatchUp(f.t.Context(), head))
}

func TestTheOffsetNeverPassesWhatTheStoreLacks(t *testing.T) {
	f := open(t)
	claim := f.seek("first", 0)
	f.deliver(claim, 0, block("a", 1))
	loseTail := f.backUp()
	f.deliver(claim, 1, block("b", 1))
	f.deliver(claim, 0, block("a", 1))
	equal(t, f.next(), 2)

	loseTail()
	f.deliver(claim, 2, block("c", 1))
	equal(t, f.next(), 1)
	f.deliver(claim, 1, block("b", 1), block("c", 1))
	equal(t, f.next(), 3)

	// The topic is made anew, and a batch of the deleted one arrives late.
	f.seek("second", 3)
	f.deliver(claim, 3, block("late", 1))
	equal(t, f.next(), 3)
	f.has("a@1 b@1 c@1 late@1")
	if err := f.Seek(t.Context(), part, rule.Position{Claim: claim, Next: 4}); !errors.Is(err, rule.ErrUnclaimed) {
		t.Errorf("a seek under the old claim: %v", err)
	}

	// The offsets go with the rules.
	f.must(f.redis.Del(t.Context(), f.key("rules")).Err())
	equal(t, f.next(), 0)
	_, known, err := f.Claim(t.Context(), part)
	f.must(err)
	equal(t, known, false)
}

func TestTheAgeCountsFromWhenTheStoreHadAllOfTheTopic(t *testing.T) {
	f := open(t)
	hours := func() time.Duration {
		set, err := f.Read(t.Context())
		f.must(err)
		return time.Since(set.CurrentAt()) / time.Hour
	}
	f.reconcile(snapshot(0))
	equal(t, hours(), 0)
	f.options.Topic = "cms"
	f.reconcile(snapshot(2))
	equal(t, hours() > 400_000, true)

	claim := f.seek("first", 0)
	f.deliver(claim, 0, block("a", 3))
	f.catchUp("first", 1, 3*time.Hour)
	equal(t, hours(), 3)
	f.catchUp("first", 2, 0)
	f.catchUp("second", 1, 0)
	f.catchUp("first", 1, 4*time.Hour)
	f.reconcile(snapshot(2))
	equal(t, hours(), 3)

	path := filepath.Join(t.TempDir(), "rules")
	p := f.launch(f.Store, path)
	sees(t, p.Watcher, "a@3")
	p.stop()
	equal(t, time.Since(f.inFile(path).CurrentAt())/time.Hour, 3)

	// Only a pull that began after the last gap makes up for it.
	f.must(f.NoteGap(t.Context()))
	earlier := f.progress().Gap
	f.must(f.NoteGap(t.Context()))
	f.must(f.EndGap(t.Context(), earlier))
	f.catchUp("first", 1, 0)
	equal(t, hours(), 3)
	f.must(f.EndGap(t.Context(), f.progress().Gap))

	restore := f.backUp()
	f.catchUp("first", 1, 0)
	equal(t, hours(), 0)
	restore()
	equal(t, hours(), 3)

	f.options.Topic = ""
	f.reconcile(snapshot(0))
	equal(t, hours(), 0)
}

func TestTheAgeGrowsWhileAMessageIsSetAside(t *testing.T) {
	f := open(t)
	hours := func(setAside bool, ago time.Duration) time.Duration {
		f.must(f.CatchUp(t.Context(), rule.Head{Topic: "cms", At: f.progress().Now.Add(-ago), SetAside: setAside}))
		set, err := f.Read(t.Context())
		f.must(err)
		return time.Since(set.CurrentAt()) / time.Hour
	}
	equal(t, hours(false, 3*time.Hour), 3)
	equal(t, hours(true, 2*time.Hour), 3)
	equal(t, hours(true, time.Hour), 3)
	equal(t, hours(false, 0), 0)
}

func TestAReaderKeepsALostBlockUntilTheTopicHasBeenReadAgain(t *testing.T) {
	f := open(t)
	f.options.Topic = "cms"
	f.reconcile(snapshot(0, block("a", 1)))
	claim := f.seek("", 0)
	f.catchUp("", 0, time.Hour)
	loseTail := f.backUp()
	f.deliver(claim, 0, block("lost", 2))
	d := f.cutOff()
	before := sees(t, d.Watcher, "a@1 lost@2")

	// Another rule takes the lost one's revision before the reader can notice.
	d.paused.Lock()
	loseTail()
	f.reconcile(snapshot(0, block("a", 1), block("b", 1)))
	equal(t, f.state().Revision, before.Revision)
	d.paused.Unlock()
	after := await(t, d.Watcher, func(s *rule.Set) bool { return s.Blocks("b@1", "", "", at(1)) })
	equal(t, itemsOf(after), "a@1 b@1 lost@2")
	equal(t, after.SameRules(before), false)

	f.deliver(claim, 0, block("lost", 2))
	f.catchUp("", 1, 0)
	testwait.Until(t, "the reader is current", func() bool { return time.Since(d.Current().CurrentAt()) < time.Minute })
	equal(t, []any{itemsOf(d.Current()), d.Current().Revision}, []any{"a@1 b@1 lost@2", f.state().Revision})
}
