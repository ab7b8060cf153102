// Package database reads a table or a query in PostgreSQL or MySQL as a source.Feed.
package database

import (
	"cmp"
	"context"
	"iter"
	"time"

	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/source"
	"feeder/internal/source/transform"
	"feeder/internal/spec"
)

const (
	defaultPageRows = 5000
	// pageBytes ends a page early, at the row that reaches it.
	pageBytes = 8 << 20
)

// Feed reads one table or query. It is safe for concurrent use: each call has its own connection.
type Feed struct {
	dialect dialect
	name    string
	// from is the table or subquery under the alias that column expressions use.
	from string
	// table is quoted, and empty for a query. It is read in ranges if it has splitBytes on disk.
	table      string
	splitBytes int64

	cursor   string
	zone     *time.Location
	pageRows int
	secrets  []string
}

var _ source.Feed = (*Feed)(nil)

// Open is the driver.
func Open(cfg *config.Config, p spec.Pipeline) (source.Feed, error) {
	secrets, err := cfg.Credentials(p)
	if err != nil {
		return nil, err
	}
	cursor := transform.Transform{Shape: p.Source.Shape}.SourceName(p.Sync.Cursor.Column)
	return New(p.Source, secrets.URL.Reveal(), cursor)
}

// New returns the feed of src.Database, without connecting. The url is the whole postgres://,
// postgresql:// or mysql:// address, with its secrets. An empty cursorColumn pages by key alone.
func New(src spec.Source, url string, cursorColumn string) (*Feed, error) {
	address, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	f := &Feed{cursor: cursorColumn, pageRows: cmp.Or(src.Database.PageSize, defaultPageRows), secrets: secretsOf(address)}
	if f.pageRows < 0 {
		return nil, fault.Config.Errorf("page_size must be positive")
	}
	if f.zone, err = time.LoadLocation(src.Zone); err != nil || f.zone == time.Local {
		return nil, fault.Config.Errorf("zone %q is not an IANA zone such as America/Chicago", src.Zone)
	}
	if address.Scheme == "mysql" {
		f.dialect, err = newMySQL(address)
	} else {
		f.dialect, err = newPostgres(address)
	}
	if err != nil {
		return nil, err
	}
	switch table, query := src.Database.Table, src.Database.Query; {
	case (table == "") == (query == ""):
		return nil, fault.Config.Errorf("a database source needs one of table and query")
	case table != "":
		f.name, f.table = table, f.dialect.syntax().table(table)
		f.from, f.splitBytes = f.table, defaultSplitBytes
	default:
		f.name = "query on " + address.Host + address.Path
		if f.from, err = f.dialect.syntax().subquery(query); err != nil {
			return nil, err
		}
	}
	f.from += " AS " + alias
	return f, nil
}

// Head implements source.Feed.
func (f *Feed) Head(ctx context.Context, req source.HeadRequest) (source.Head, error) {
	head := source.Head{Name: f.name, Bounded: true}
	err := f.open(ctx, func(s session, columns []column) error {
		if f.cursor == "" {
			return nil
		}
		cursor, err := f.cursorColumn(columns)
		if err == nil {
			head.Upper, err = f.upper(ctx, s, cursor, req.Now)
		}
		return err
	})
	return head, err
}

// Scan implements source.Feed. A page holds the cursor column only if q.Want asks for it.
func (f *Feed) Scan(ctx context.Context, q source.Query) iter.Seq2[*source.Page, error] {
	return source.Stream(func(emit func(*source.Page) error) error {
		return f.open(ctx, func(s session, columns []column) error {
			l, err := f.layOut(columns, q.Want)
			if err != nil {
				return err
			}
			if err := f.settleBinary(ctx, s, l); err != nil {
				return err
			}
			if q.Snapshot {
				return f.snapshot(ctx, s, l, q, emit)
			}
			return f.scanWindow(ctx, s, l, q, emit)
		})
	})
}

// open calls use within a transaction on a new connection, and explains any error.
func (f *Feed) open(ctx context.Context, use func(session, []column) error) (err error) {
	defer func() {
		if err != nil {
			err = f.explain(ctx, err)
		}
	}()
	s, err := f.dialect.connect(ctx)
	if err != nil {
		return err
	}
	defer s.close(ctx)
	if err := s.begin(ctx); err != nil {
		return err
	}
	columns, err := s.describe(ctx, f.from)
	if err != nil {
		return err
	}
	return use(s, columns)
}

// snapshot reads every row as of one moment: in one statement, or in ranges that share their transaction's snapshot.
func (f *Feed) snapshot(ctx context.Context, s session, l *layout, q source.Query, emit func(*source.Page) error) error {
	at := place{Phase: finished}
	number := func(page *source.Page) error {
		for i := range page.Rows {
			page.Rows[i].Position += at.Rows
		}
		for i := range page.Rejects {
			page.Rejects[i].Position += at.Rows
		}
		at.Rows += int64(page.Len())
		page.Resume = at.encode()
		return emit(page)
	}
	if pg, ok := s.(postgresSession); ok && q.AnyOrder && len(q.Keys) == 0 && f.table != "" && l.keys > 0 {
		parts, err := f.split(ctx, pg, l)
		if err != nil {
			return err
		}
		if len(parts.ranges) > 0 {
			return f.readRanges(ctx, s, l, parts, number)
		}
	}
	return f.stream(ctx, s, l, selection{among: l.among(q.Keys)}, number)
}

// stream reads the layout's columns in one statement. The positions of each page count from 1.
func (f *Feed) stream(ctx context.Context, s session, l *layout, sel selection, emit func(*source.Page) error) error {
	var page source.Page
	var pending rawPage
	flush := func() error {
		l.fill(&page, pending.rows, 0)
		pending = rawPage{}
		return emit(&page)
	}
	sel.columns = expressions(l.read)
	err := s.query(ctx, f.statement(sel), func(r row) error {
		pending.add(r, l.size(r))
		if pending.full(f.pageRows) {
			return flush()
		}
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}
