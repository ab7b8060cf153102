package storetest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"feeder/internal/fault"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/record"
	"feeder/internal/source"
)

// The ids of two indices, in rising order.
const (
	First  = "20261225-134040-aaaaa"
	Second = "20261225-134041-bbbbb"
)

// Fixture fills and reads a store. Its own methods fail the test on any error.
type Fixture struct {
	docstore.Store
	T testing.TB
}

// Movies are the columns of a Movie.
var Movies = record.Schema{{Name: "genre", Type: record.String}, {Name: "year", Type: record.Int64}}

// Movie returns a document that has no year.
func Movie(key, genre string) docstore.Document {
	return docstore.NewDocument(key, source.NumberMark(1), Movies, []record.Value{record.StringValue(genre), {}})
}

// ManyMovies returns dramas with the keys 0 to n-1.
func ManyMovies(n int) []docstore.Document {
	docs := make([]docstore.Document, n)
	for i := range docs {
		docs[i] = Movie(fmt.Sprint(i), "Drama")
	}
	return docs
}

// Prepare creates indices with the columns of Movies.
func (f Fixture) Prepare(ids ...string) {
	f.T.Helper()
	for _, id := range ids {
		_, err := f.Create(f.T.Context(), id, "shape", nil)
		Must(f.T, err)
		Must(f.T, f.AddColumns(f.T.Context(), id, Movies))
	}
}

// Publish writes and confirms documents that must all be applied.
func (f Fixture) Publish(id string, seq int64, docs ...docstore.Document) {
	f.T.Helper()
	written, err := f.Write(f.T.Context(), id, seq, docs, nil)
	Must(f.T, err)
	same(f.T, written, docstore.Written{Applied: len(docs)})
	Must(f.T, f.Confirm(f.T.Context(), id, seq, len(docs), docs))
}

// Values gives what readers see of each key, or "" if nothing.
func (f Fixture) Values(keys ...string) []string {
	f.T.Helper()
	_, entities, err := f.Get(f.T.Context(), keys)
	Must(f.T, err)
	values := make([]string, len(entities))
	for i, entity := range entities {
		if entity.Found != json.Valid(entity.Value) {
			f.T.Errorf("key %q: found is %t, with the value %q", keys[i], entity.Found, entity.Value)
		}
		values[i] = string(entity.Value)
	}
	return values
}

// Live tells for each of the store's indices whether it is live.
func (f Fixture) Live() map[string]bool {
	f.T.Helper()
	indices, err := f.Indices(f.T.Context())
	Must(f.T, err)
	live := map[string]bool{}
	for _, index := range indices {
		live[index.ID] = index.Live
	}
	return live
}

// ScanKeys returns the keys that a Scan yields.
func ScanKeys(ctx context.Context, store docstore.Store, id string) (keys []string, err error) {
	for stamp, err := range store.Scan(ctx, id) {
		if err != nil {
			return keys, err
		}
		keys = append(keys, stamp.Key)
	}
	return keys, nil
}

// Pinned returns the live index.
func (f Fixture) Pinned() docstore.Pin {
	f.T.Helper()
	pin, err := f.Pin(f.T.Context())
	Must(f.T, err)
	return pin
}

// Found returns the keys that a search finds, with spaces between them.
func (f Fixture) Found(pin docstore.Pin, q docstore.Query) string {
	f.T.Helper()
	hits, err := f.Search(f.T.Context(), pin, q)
	Must(f.T, err)
	var keys []string
	for i, hit := range hits {
		keys = append(keys, hit.Key)
		if hit.Score <= 0 || i > 0 && hit.Score > hits[i-1].Score {
			f.T.Errorf("scores out of order: %v", hits)
		}
	}
	return strings.Join(keys, " ")
}

// WantGone wants every call on an index to fail with docstore.ErrIndexGone.
func (f Fixture) WantGone(id string) {
	f.T.Helper()
	ctx, errs := f.T.Context(), map[string]error{}
	_, errs["Write"] = f.Write(ctx, id, 9, ManyMovies(1), nil)
	_, errs["Stats"] = f.Stats(ctx, id)
	_, errs["Stamps"] = f.Stamps(ctx, id, []string{"1"}, nil)
	_, errs["AnyFilled"] = f.AnyFilled(ctx, id, "genre", []string{"1"})
	_, errs["Scan"] = ScanKeys(ctx, f.Store, id)
	errs["AddColumns"] = f.AddColumns(ctx, id, Movies)
	errs["Confirm"] = f.Confirm(ctx, id, 9, 0, nil)
	errs["Switch"] = f.Switch(ctx, "", id)
	for call, err := range errs {
		if !errors.Is(err, docstore.ErrIndexGone) || fault.KindOf(err) != fault.Corrupt {
			f.T.Errorf("%s on an index that is gone: %v", call, err)
		}
	}
}

// Must fails the test on an error.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// WantError fails the test unless err is of a kind and has some text.
func WantError(tb testing.TB, err error, kind fault.Kind, text string) {
	tb.Helper()
	if err == nil || fault.KindOf(err) != kind || !strings.Contains(err.Error(), text) {
		tb.Errorf("got %v of kind %q, want kind %q and the text %q", err, fault.KindOf(err), kind, text)
	}
}

func same[T any](tb testing.TB, got, want T) {
	tb.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		tb.Errorf("(-want +got):\n%s", diff)
	}
}
