// Package httpapi reads an API that answers GET with pages of JSON.
package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/tidwall/gjson"

	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/spec"
)

// Feed is one API. It is safe for concurrent use, and its calls share the rate limit.
type Feed struct {
	spec    spec.HTTP
	name    string
	zone    *time.Location
	address address
	secrets secrets
	client  *client
}

var _ source.Feed = (*Feed)(nil)

// Open is the driver.
func Open(cfg *config.Config, p spec.Pipeline) (source.Feed, error) {
	secrets, err := cfg.Credentials(p)
	if err != nil {
		return nil, err
	}
	headers := map[string]string{}
	for name, value := range secrets.Headers {
		headers[name] = value.Reveal()
	}
	return New(p.Source, secrets.URL.Reveal(), headers)
}

// New returns the feed at url, which is the full address with any secrets. It does no I/O.
func New(src spec.Source, url string, headers map[string]string) (*Feed, error) {
	f := &Feed{spec: src.HTTP}
	var err error
	if f.address, err = parseAddress(url, src.HTTP); err != nil {
		return nil, err
	}
	f.name = cmp.Or(src.HTTP.URL, f.address.origin+f.address.path)
	if f.zone, err = time.LoadLocation(src.Zone); err != nil {
		return nil, fault.Config.Errorf("%s: zone: %w", f.name, err)
	}
	if paging := src.HTTP.Paging; paging.Token != "" && paging.Param == "" {
		return nil, fault.Config.Errorf("%s: paging.token needs paging.param, the parameter that takes the token", f.name)
	}
	header, err := requestHeader(headers, f.address.user)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.name, err)
	}
	f.secrets = findSecrets(f.address, header)
	f.client = newClient(src.HTTP, f.address, header, f.secrets)
	return f, nil
}

// Head makes a request only if a watermark is configured.
func (f *Feed) Head(ctx context.Context, req source.HeadRequest) (source.Head, error) {
	head := source.Head{Name: f.name}
	if f.spec.Watermark == "" {
		return head, nil
	}
	var at place
	first, err := f.fetch(ctx, &at, 0, req.Lower, func() error { return nil })
	if err == nil {
		head.Watermark, err = f.watermark(first)
	}
	if err != nil {
		return source.Head{}, fmt.Errorf("%s page 1: %w", f.name, err)
	}
	return head, nil
}

func (f *Feed) watermark(first document) (source.Mark, error) {
	stated := lookup(first.root, f.spec.Watermark)
	mark, err := source.MarkOf(record.StringValue(text(stated)), f.zone)
	if err != nil || mark.IsZero() {
		return mark, fault.BadInput.Errorf("the watermark %q is %s, where a time or an integer was expected", f.spec.Watermark, describe(stated))
	}
	return mark, nil
}

// Scan yields one page for each response, and an empty one for each second that it waits.
func (f *Feed) Scan(ctx context.Context, q source.Query) iter.Seq2[*source.Page, error] {
	return source.Stream(func(emit func(*source.Page) error) error {
		at, err := resume(q.After)
		if err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
		if at.Pages == 0 {
			at.Unseen = awaited(q)
		}
		s := scan{feed: f, at: at, snapshot: q.Snapshot, decoder: newDecoder(q.Want, at.Columns, f.zone), yield: emit}
		if q.Snapshot {
			s.roll = newRoll(q)
		} else {
			s.lower = q.Lower
		}
		for !s.at.Done {
			number := s.at.Pages + 1
			if err := s.step(ctx); err != nil {
				return fmt.Errorf("%s page %d: %w", f.name, number, err)
			}
		}
		return nil
	})
}

type scan struct {
	feed    *Feed
	lower   source.Mark
	at      place
	decoder *decoder
	batch   source.Batch
	yield   func(*source.Page) error
	// snapshot says that the scan is never resumed.
	snapshot bool
	// roll is set for a snapshot of records with keys. Ahead is how many more records it has given than this reading has met.
	roll  *roll
	ahead int64
	// watermark is the first page's.
	watermark source.Mark
}

// A leaf is one answer. Of its items, fresh are those that the scan has not had.
type leaf struct {
	doc          document
	items, fresh []gjson.Result
	next         onward
	// tail is what the seam is to remember of a page by offset, and of those before it.
	tail []fingerprint
}

// get asks for the page that the place points to or, if paging is by offset, for the one at offset.
func (s *scan) get(ctx context.Context, offset int64) (leaf, error) {
	doc, err := s.feed.fetch(ctx, &s.at, offset, s.lower, func() error { return s.emit(source.Batch{}) })
	if err != nil {
		return leaf{}, err
	}
	items, next, err := s.feed.turn(doc, s.at)
	return leaf{doc: doc, items: items, fresh: items, next: next}, err
}

func (s *scan) nextPage(ctx context.Context) (leaf, error) {
	if s.feed.spec.Paging.Offset != "" {
		return s.nextByOffset(ctx)
	}
	return s.get(ctx, 0)
}

func (s *scan) step(ctx context.Context) error {
	page, err := s.nextPage(ctx)
	if err != nil {
		return err
	}
	if err := s.at.Watch.observe(page.fresh, page.next); err != nil {
		return err
	}
	wanted, more := page.fresh, true
	if s.roll != nil {
		wanted, more = s.roll.call(page.fresh, s.at.Pages == 0)
	}
	if err := s.decoder.decode(wanted, s.at.Records+s.ahead+1, &s.batch); err != nil {
		return err
	}
	s.at.Unseen.observe(s.decoder, wanted, s.feed.secrets)
	if !page.next.more {
		if err := s.at.Unseen.check(s.decoder.want); err != nil {
			return err
		}
	}
	if s.at.Pages == 0 && s.ahead == 0 && s.feed.spec.Watermark != "" {
		s.watermark, _ = s.feed.watermark(page.doc) // Head reports one that cannot be read.
	}
	s.at.Pages++
	s.at.Records += int64(len(page.fresh))
	s.at.Next, s.at.Done = page.next.pointer, !page.next.more || !more
	s.ahead -= int64(len(page.fresh) - len(wanted))
	if err := s.emit(s.batch); err != nil {
		return err
	}
	if s.at.Done && s.at.Pages > 1 && s.roll != nil && s.roll.turn() {
		s.ahead = s.at.Records
		s.at = place{Columns: s.at.Columns, Delay: s.at.Delay}
	}
	return nil
}

func (s *scan) emit(batch source.Batch) error {
	schema, name, number := s.decoder.schema(), s.feed.name, s.at.Pages
	s.at.Columns = schema
	return s.yield(&source.Page{
		Schema: schema, Batch: batch, Watermark: s.watermark, Resume: s.at.encode(),
		Locate: func(position int64) string { return fmt.Sprintf("%s record %d (page %d)", name, position, number) },
	})
}

func (f *Feed) fetch(ctx context.Context, at *place, offset int64, lower source.Mark, waiting func() error) (document, error) {
	url, err := f.urlOf(*at, offset, lower)
	if err != nil {
		return document{}, err
	}
	reply, err := f.client.get(ctx, url, &at.Delay, waiting)
	if err != nil {
		return document{}, err
	}
	if err := f.checkStatus(reply, *at); err != nil {
		return document{}, err
	}
	return f.parse(reply)
}
