package database

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"feeder/internal/fault"
	"feeder/internal/source"
)

// pager reads pages in the order of (cursor, key...). Only the server ever compares two
// values, so collations and types need no imitation here.
type pager struct {
	feed    *Feed
	session session
	layout  *layout
	// order has the places of the sort columns in a row, and sorted those columns.
	order  []int
	sorted []column
	at     place
}

// scanWindow gives each page a transaction of its own, which ends before the caller gets the page.
func (f *Feed) scanWindow(ctx context.Context, s session, l *layout, q source.Query, emit func(*source.Page) error) error {
	p := &pager{feed: f, session: s, layout: l, order: l.order()}
	if len(p.order) == 0 {
		return fault.Config.Errorf("paging needs a key or a cursor column")
	}
	for _, i := range p.order {
		p.sorted = append(p.sorted, l.read[i])
	}
	phases, err := l.phases(q)
	if err != nil {
		return err
	}
	if p.at, err = decodePlace(q.After, len(p.order)); err != nil {
		return err
	}
	var page source.Page
	for p.at.Phase < finished {
		bounds, wanted := phases[p.at.Phase]
		if !wanted {
			p.at.Phase++
			continue
		}
		rows, err := p.next(ctx, bounds)
		if err != nil {
			return err
		}
		if err := s.commit(ctx); err != nil {
			return err
		}
		l.fill(&page, rows, p.at.Rows)
		p.at.Rows += int64(len(rows))
		page.Resume = p.at.encode()
		if err := emit(&page); err != nil {
			return err
		}
		if err := s.begin(ctx); err != nil {
			return err
		}
	}
	return nil
}

// next reads a page within the phase's bounds, and moves on.
func (p *pager) next(ctx context.Context, bounds []condition) ([]row, error) {
	limit := cmp.Or(p.at.Limit, p.feed.pageRows)
	if p.at.Tie != nil {
		return p.nextTied(ctx, limit)
	}
	var page rawPage
	for _, where := range p.ranges(bounds) {
		sel := selection{columns: expressions(p.layout.read), where: where, orderBy: expressions(p.sorted)}
		if err := p.read(ctx, sel, &page, limit); err != nil {
			return nil, err
		}
		if page.full(limit) {
			return p.endPage(ctx, page.rows)
		}
	}
	p.at.Phase, p.at.Last = p.at.Phase+1, nil
	return page.rows, nil
}

// ranges splits what follows the last row into runs, in order. After (c, k) come the rows with
// that c and a greater k, and then those with a greater c. Each run is a single range of an index
// on both servers. A comparison of rows is not in MySQL, and drops NULLs; an OR is not in PostgreSQL.
func (p *pager) ranges(bounds []condition) [][]condition {
	if p.at.Last == nil {
		return [][]condition{bounds}
	}
	var ranges [][]condition
	last, nullsLast := p.at.last(), p.feed.dialect.syntax().nullsLast
	for i, c := range slices.Backward(p.sorted) {
		add := func(conditions ...condition) { ranges = append(ranges, append(p.sameAs(last[:i]), conditions...)) }
		greater := condition{c, ">", last[i].String}
		switch isCursor := p.order[i] == p.layout.cursor; {
		case isCursor && last[i].Valid:
			add(append(slices.Clone(bounds), greater)...)
		case isCursor:
		case last[i].Valid:
			add(greater)
			if nullsLast {
				add(condition{column: c, op: isNull})
			}
		case !nullsLast:
			add(condition{column: c, op: isNotNull})
		}
	}
	return ranges
}

// sameAs matches the first sort columns to values.
func (p *pager) sameAs(values row) []condition {
	conditions := make([]condition, len(values))
	for i, v := range values {
		conditions[i] = sameAs(p.sorted[i], v)
	}
	return conditions
}

// read adds to a page until it is full. What the server sends beyond the page's
// bytes is wasted, so the next page asks for about as many rows as fit.
func (p *pager) read(ctx context.Context, sel selection, page *rawPage, limit int) error {
	sel.limit = limit - len(page.rows)
	err := p.session.query(ctx, p.feed.statement(sel), func(r row) error {
		if !page.full(limit) {
			page.add(r, p.layout.size(r))
		}
		return nil
	})
	if page.bytes >= pageBytes {
		p.at.Limit = len(page.rows)
	} else if page.full(limit) && page.bytes < pageBytes/2 {
		p.at.Limit = min(2*p.at.Limit, p.feed.pageRows)
	}
	return err
}

// endPage notes where a full page ends. If other rows sort equal to its last, the page may
// have only some of them, so it gives those up and nextTied reads them all.
func (p *pager) endPage(ctx context.Context, rows []row) ([]row, error) {
	last := p.sortValues(rows[len(rows)-1])
	equal, spellings := 0, map[string]bool{}
	sel := selection{columns: expressions(p.sorted), where: p.sameAs(last)}
	if err := p.session.query(ctx, p.feed.statement(sel), func(r row) error {
		equal++
		spellings[spelling(r)] = true
		return nil
	}); err != nil {
		return nil, err
	}
	if !spellings[spelling(last)] {
		return nil, errors.New("a page's last row was not found again by its cursor and key; these must be the same on every read")
	}
	p.at.setLast(last)
	if equal > 1 {
		p.at.Tie = &tie{}
		rows = slices.DeleteFunc(rows, func(r row) bool { return spellings[spelling(p.sortValues(r))] })
	}
	return rows, nil
}

// nextTied pages through the rows that sort equal to the last. An offset alone would
// skip one whenever another is deleted.
func (p *pager) nextTied(ctx context.Context, limit int) ([]row, error) {
	columns, at := expressions(p.layout.read), p.at.Tie
	digest := column{expr: p.feed.dialect.digest(columns), kind: text}
	same := selection{
		columns: append(columns, digest.expr),
		where:   append(p.sameAs(p.at.last()), condition{digest, "=", at.Digest}),
		offset:  at.Seen,
	}
	later := selection{
		columns: same.columns,
		where:   append(p.sameAs(p.at.last()), condition{digest, ">", at.Digest}),
		orderBy: []string{digest.expr},
	}
	var page rawPage
	for _, sel := range []selection{same, later} {
		if err := p.read(ctx, sel, &page, limit); err != nil {
			return nil, err
		}
		if page.full(limit) {
			for _, r := range page.rows {
				at.pass(r[len(r)-1].String)
			}
			return page.rows, nil
		}
	}
	p.at.Tie = nil
	return page.rows, nil
}

func (p *pager) sortValues(r row) row {
	values := make(row, len(p.order))
	for i, place := range p.order {
		values[i] = r[place]
	}
	return values
}

func spelling(r row) string { return fmt.Sprintf("%#v", r) }
