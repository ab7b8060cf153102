package ledger_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"feeder/internal/run/dlq"
	"feeder/internal/store/redis/ledger"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/redisrights/strict"
)

// traffic has the size of all commands with their replies, and of the largest.
type traffic struct{ total, largest int }

func (*traffic) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*traffic) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (tr *traffic) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, command redis.Cmder) error {
		err := next(ctx, command)
		size := len(command.String())
		tr.total, tr.largest = tr.total+size, max(tr.largest, size)
		return err
	}
}

func watched(t *testing.T) (fixture, *traffic) {
	t.Helper()
	f, client, seen := shared(t), strict.Client(t, strict.Shared(t)), new(traffic)
	client.AddHook(seen)
	f.Ledger = ledger.New(redisclient.Wrap(client), f.site, "users")
	return f, seen
}

const manyLetters = 3000

// syncLetters are in the order of their IDs, and every third is dropped.
func syncLetters() (all, listed []dlq.Letter) {
	for i := range manyLetters {
		letter := dlq.Letter{ID: fmt.Sprintf("key:%04d", i), Dropped: i%3 == 0}
		letter.Record = `{"dropped":true}` + strings.Repeat("x", 100)
		all = append(all, letter)
		if !letter.Dropped {
			listed = append(listed, letter)
		}
	}
	return all, listed
}

func TestASyncsLettersAreCountedInRedisAndReadInPages(t *testing.T) {
	f, seen := watched(t)
	ctx := t.Context()
	all, listed := syncLetters()
	f.must(f.UpdateLetters(ctx, all, nil))

	*seen = traffic{}
	expect(t, int64(len(listed)))(f.CountLetters(ctx))
	expect(t, listed[:2])(f.ListedLetters(ctx, 2))
	if seen.total > 2000 {
		t.Errorf("counting the letters and listing two took %d bytes", seen.total)
	}
	expect(t, listed[:600])(f.ListedLetters(ctx, 600))
	expect(t, listed)(f.ListedLetters(ctx, manyLetters))
	*seen = traffic{}
	expect(t, listed)(f.ListedLetters(ctx, 0))
	if seen.largest > seen.total/5 {
		t.Errorf("one command had %d of %d bytes", seen.largest, seen.total)
	}
}

func TestTheCountFollowsEveryChangeOfALetter(t *testing.T) {
	f, ctx := shared(t), t.Context()
	for _, step := range []struct {
		put    []dlq.Letter
		remove []string
		want   int64
	}{
		{put: []dlq.Letter{{ID: "a"}, {ID: "b"}}, want: 2},
		{put: []dlq.Letter{{ID: "a", Dropped: true}}, want: 1},
		{put: []dlq.Letter{{ID: "a"}}, remove: []string{"a"}, want: 2},
		{put: []dlq.Letter{{ID: "a", Dropped: true}}, remove: []string{"b", "c"}, want: 0},
		{remove: []string{"a"}, want: 0},
	} {
		for range 2 {
			f.must(f.UpdateLetters(ctx, step.put, step.remove))
			expect(t, step.want)(f.CountLetters(ctx))
		}
	}
	expect(t, []string{})(f.keys())
}

func TestLettersWithNoIndexAreCountedAndThenIndexed(t *testing.T) {
	f, seen := watched(t)
	ctx := t.Context()
	all, listed := syncLetters()
	stored := map[string]any{}
	for _, letter := range all {
		document, err := json.Marshal(letter)
		f.must(err)
		stored[letter.ID] = document
	}
	f.must(f.redis.HSet(ctx, "feeder:"+f.site+":ledger:{users}:letters", stored).Err())
	expect(t, int64(len(listed)))(f.CountLetters(ctx))
	expect(t, listed[:2])(f.ListedLetters(ctx, 2))

	f.must(f.UpdateLetters(ctx, nil, nil))
	*seen = traffic{}
	expect(t, int64(len(listed)))(f.CountLetters(ctx))
	if seen.total > 1000 {
		t.Errorf("counting the letters took %d bytes", seen.total)
	}
	expect(t, listed)(f.ListedLetters(ctx, manyLetters))
}

func TestAStreamsLettersAreReadInPages(t *testing.T) {
	f, seen := watched(t)
	ctx := t.Context()
	letters, places := make([]dlq.StreamLetter, manyLetters), make([]string, manyLetters)
	for i := range letters {
		places[i] = fmt.Sprintf("offset %04d", i)
		letters[i].Place, letters[i].Arrival = places[i], noon
	}
	f.must(f.SetAside(ctx, letters, manyLetters-1))
	*seen = traffic{}
	expect(t, letters[1:])(f.StreamLetters(ctx, 0, 0))
	if seen.largest > seen.total/5 {
		t.Errorf("one command had %d of %d bytes", seen.largest, seen.total)
	}
	expect(t, letters[11:511])(f.StreamLetters(ctx, 10, 500))
	f.must(f.RemoveStreamLetters(ctx, places))
	expect(t, []string{})(f.keys())
}

func TestAChunkReadsOnlyItsOwnLetters(t *testing.T) {
	f, seen := watched(t)
	all, _ := syncLetters()
	f.must(f.UpdateLetters(t.Context(), all, nil))

	*seen = traffic{}
	known, stored, err := f.LettersAmong(t.Context(), []string{all[0].ID, "key:none", all[7].ID})
	f.must(err)
	if len(known) != 2 || !known[all[0].ID].Dropped || known[all[7].ID].ID == "" || stored != manyLetters || seen.total > 2000 {
		t.Errorf("%d of %d letters took %d bytes", len(known), stored, seen.total)
	}
}
