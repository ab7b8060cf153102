package elasticsearch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"golang.org/x/sync/errgroup"

	"feeder/internal/fault"
	"feeder/internal/kind/tags/docstore"
)

const (
	bulkDocuments = 2000
	bulkBytes     = 4 << 20
	// One more than a small server indexes at once, so that it has work while a request is encoded or its answer read.
	bulksInFlight = 3
	// overloadRetries makes about six seconds of pauses. A longer wait belongs to the caller's budget.
	overloadRetries = 6
	seqLimit        = 1 << 53
)

// Write implements docstore.Writer. The sequence number is each document's external version.
func (s *Store) Write(ctx context.Context, id string, seq int64, docs []docstore.Document, progress func(int)) (docstore.Written, error) {
	w := &write{store: s, alias: s.writeAlias(id), seq: seq, docs: docs, progress: progress}
	if err := w.run(ctx); err != nil {
		return docstore.Written{}, wrap(err, "write to", s.indexName(id))
	}
	slices.Sort(w.total.Superseded)
	slices.SortFunc(w.total.Rejected, func(a, b docstore.Rejection) int { return a.Index - b.Index })
	return w.total, nil
}

// write is one call's state. A batch is a list of places in docs.
type write struct {
	store    *Store
	alias    string
	seq      int64
	docs     []docstore.Document
	progress func(done int)

	mu    sync.Mutex
	total docstore.Written
}

func (w *write) run(ctx context.Context) error {
	if err := checkSeq(w.seq); err != nil {
		return err
	}
	// One bad id would fail its whole request.
	var unfit docstore.Written
	places := make([]int, 0, len(w.docs))
	for i := range w.docs {
		if err := checkKey(w.docs[i].Key); err != nil {
			unfit.Rejected = append(unfit.Rejected, docstore.Rejection{Index: i, Reason: err.Error()})
		} else {
			places = append(places, i)
		}
	}
	w.settle(unfit)

	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(bulksInFlight)
	for len(places) > 0 && groupCtx.Err() == nil {
		batch := places[:w.batchLength(places)]
		places = places[len(batch):]
		group.Go(func() error { return w.deliver(groupCtx, batch) })
	}
	if err := group.Wait(); err != nil || len(places) == 0 {
		return err
	}
	return ctx.Err()
}

func checkSeq(seq int64) error {
	if seq < 0 || seq >= seqLimit {
		return fault.Refused.Errorf("sequence number %d is not between 0 and 2^53", seq)
	}
	return nil
}

func (w *write) batchLength(places []int) int {
	size := 0
	for n, i := range places {
		if size += bulkSize(&w.docs[i]); n == bulkDocuments || n > 0 && size > bulkBytes {
			return n
		}
	}
	return len(places)
}

func (w *write) settle(part docstore.Written) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.total.Applied += part.Applied
	w.total.Superseded = append(w.total.Superseded, part.Superseded...)
	w.total.Rejected = append(w.total.Rejected, part.Rejected...)
	if w.progress != nil && part.Count() > 0 {
		w.progress(w.total.Count())
	}
}

// deliver settles every document of the batch, or fails.
func (w *write) deliver(ctx context.Context, batch []int) error {
	for retries := 0; ; retries++ {
		var err error
		batch, err = w.attempt(ctx, batch)
		switch f := failureIn(err); {
		case f.status == http.StatusRequestEntityTooLarge:
			return w.split(ctx, batch)
		case !f.overloaded():
			return err
		case retries == overloadRetries:
			return fmt.Errorf("%d documents were still turned away after %d retries: %w", len(batch), retries, err)
		}
		pause := w.store.firstPause << retries
		select {
		case <-time.After(pause*3/4 + rand.N(pause/2)):
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		}
	}
}

// attempt sends the batch once. It returns the documents that are not settled, and why.
func (w *write) attempt(ctx context.Context, batch []int) (left []int, why error) {
	items, err := w.bulk(ctx, w.encode(batch), len(batch))
	if err != nil {
		return batch, err
	}
	part := docstore.Written{Applied: len(batch) - len(items)}
	for n, item := range items {
		if item.Index.Error == nil && (item.Index.Status == http.StatusCreated || item.Index.Status == http.StatusOK) {
			part.Applied++
			continue
		}
		switch i, f := batch[n], (&failure{item.Index.Status, item.Index.Error}); {
		case f.outdated():
			part.Superseded = append(part.Superseded, i)
		case f.blamesDocument():
			part.Rejected = append(part.Rejected, docstore.Rejection{Index: i, Reason: f.cause.String()})
		case f.overloaded():
			left, why = append(left, i), f
		default:
			return batch, fmt.Errorf("document %q: %w", w.docs[i].Key, f.classified())
		}
	}
	w.settle(part)
	return left, why
}

// encode reuses no buffer: after an early answer such as 413, net/http may still be reading the last one.
func (w *write) encode(batch []int) []byte {
	size := 0
	for _, i := range batch {
		size += bulkSize(&w.docs[i])
	}
	body := make([]byte, 0, size)
	for _, i := range batch {
		body = appendBulk(body, &w.docs[i], w.seq)
	}
	return body
}

type bulkItem struct {
	Index struct {
		Status int    `json:"status"`
		Error  *cause `json:"error"`
	} `json:"index"`
}

// bulk returns the answer's items in order, or none if each of them was applied.
func (w *write) bulk(ctx context.Context, body []byte, count int) ([]bulkItem, error) {
	answer, err := w.store.fetch(ctx, esapi.BulkRequest{
		Index:        w.alias,
		Body:         bytes.NewReader(body),
		RequireAlias: new(true),
		FilterPath:   []string{"error", "items.*.status", "items.*.error"},
	})
	// Counting these costs far less than decoding them. Within a string, their quotes would be escaped.
	if err != nil || bytes.Count(answer, []byte(`{"status":201}`))+bytes.Count(answer, []byte(`{"status":200}`)) == count {
		return nil, err
	}
	var reply struct{ Items []bulkItem }
	if err := json.Unmarshal(answer, &reply); err != nil {
		return nil, fmt.Errorf("read the answer: %w", err)
	}
	if len(reply.Items) != count {
		return nil, fmt.Errorf("sent %d documents, and the answer has %d", count, len(reply.Items))
	}
	return reply.Items, nil
}

// idleBulk changes nothing, as no shard reaches that primary term.
const idleBulk = `{"delete":{"_id":"` + docstore.ProbeKey + `","if_seq_no":0,"if_primary_term":9000000000000}}` + "\n"

// split delivers a batch that is too large for one request.
func (w *write) split(ctx context.Context, batch []int) error {
	if half := len(batch) / 2; half > 0 {
		if err := w.deliver(ctx, batch[:half]); err != nil {
			return err
		}
		return w.deliver(ctx, batch[half:])
	}
	// The document is to blame only if something smaller gets through.
	if _, err := w.bulk(ctx, []byte(idleBulk), 1); failureIn(err).status == http.StatusRequestEntityTooLarge {
		return fault.Refused.Errorf("even the smallest request is too large for the server or its proxy: %w", err)
	} else if err != nil {
		return err
	}
	reason := fmt.Sprintf("the document, of %d bytes, is too large for one request (status 413)", len(w.docs[batch[0]].Body))
	w.settle(docstore.Written{Rejected: []docstore.Rejection{{Index: batch[0], Reason: reason}}})
	return nil
}
