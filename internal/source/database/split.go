package database

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// readers is how many connections read one table, each a range of its key.
	readers = 4
	// defaultSplitBytes is the size below which one connection is as quick.
	defaultSplitBytes = 32 << 20
	// sampleBytes is how much of a table the ranges' bounds are taken from.
	sampleBytes = 4 << 20
)

// A split is a PostgreSQL table cut into ranges, of which each row is in exactly one.
type split struct {
	// snapshot names the moment that is read. Others can join it while the transaction that made it is open.
	snapshot string
	ranges   [][]condition
}

// split returns no ranges for a table that is better read in one statement, or if the server refuses what they need.
func (f *Feed) split(ctx context.Context, s postgresSession, l *layout) (split, error) {
	parts, err := f.cut(ctx, s, l)
	if _, refused := errors.AsType[*pgconn.PgError](err); !refused {
		return parts, err
	}
	if err := s.conn.Exec(ctx, "ROLLBACK").Close(); err != nil {
		return split{}, err
	}
	return split{}, s.begin(ctx)
}

func (f *Feed) cut(ctx context.Context, s postgresSession, l *layout) (parts split, err error) {
	key, size, err := f.rangeKey(ctx, s, l.read[:l.keys])
	if err != nil || size == 0 || size < f.splitBytes {
		return parts, err
	}
	bounds, err := f.bounds(ctx, s, key, size)
	if err != nil || len(bounds) == 0 {
		return parts, err
	}
	// Some types can be sorted but not compared with a value, as a domain over an enum.
	trial := f.statement(selection{columns: []string{key.expr}, where: []condition{{key, "<", bounds[0]}}})
	trial.text += " LIMIT 0"
	if err := s.query(ctx, trial, func(row) error { return nil }); err != nil {
		return parts, err
	}
	// Each range excludes all those before it, so that none overlap even if the column's < disagrees with its order.
	var beyond []condition
	for _, bound := range bounds {
		parts.ranges = append(parts.ranges, append([]condition{{key, "<", bound}}, beyond...))
		beyond = append(beyond, condition{key, ">=", bound})
	}
	parts.ranges = append(parts.ranges, beyond, []condition{{column: key, op: isNull}})
	return parts, s.query(ctx, statement{text: "SELECT pg_catalog.pg_export_snapshot()"}, func(r row) error {
		parts.snapshot = r[0].String
		return nil
	})
}

// uniqueIndexes lists the columns of a table's unique indexes, in order. It leaves out a table that could show two
// sessions different rows under one snapshot: a view, or one with partitions, children or policies.
const uniqueIndexes = `SELECT i.indexrelid, a.attname, pg_catalog.pg_relation_size(t.oid)
	FROM pg_catalog.pg_class t
	JOIN pg_catalog.pg_index i ON i.indrelid = t.oid AND i.indisunique AND i.indisvalid AND i.indpred IS NULL AND i.indexprs IS NULL
	CROSS JOIN pg_catalog.generate_series(0, i.indnkeyatts - 1) n
	JOIN pg_catalog.pg_attribute a ON a.attrelid = t.oid AND a.attnum = i.indkey[n]
	WHERE t.oid = $1::pg_catalog.regclass AND t.relkind = 'r' AND NOT t.relhassubclass AND NOT t.relrowsecurity
	ORDER BY i.indexrelid, n`

// rangeKey returns the first column of a unique index over key columns, and the table's size, which is zero if there is none.
// Where keys can repeat, the order of the rows decides which one wins.
func (f *Feed) rangeKey(ctx context.Context, s session, keys []column) (key column, size int64, err error) {
	var firsts []row
	unfit := map[cell]bool{}
	err = s.query(ctx, statement{uniqueIndexes, []any{f.table}}, func(r row) error {
		if len(firsts) == 0 || firsts[len(firsts)-1][0] != r[0] {
			firsts = append(firsts, r)
		}
		unfit[r[0]] = unfit[r[0]] || indexOf(keys, r[1].String) < 0
		return nil
	})
	if err != nil {
		return key, 0, err
	}
	for _, first := range firsts {
		if !unfit[first[0]] {
			size, err = strconv.ParseInt(first[2].String, 10, 64)
			return keys[indexOf(keys, first[1].String)], size, err
		}
	}
	return key, 0, nil
}

// bounds returns values of the key that cut a sample of the table's pages into equal parts.
func (f *Feed) bounds(ctx context.Context, s session, key column, size int64) (bounds []string, err error) {
	var quantiles []string
	for i := 1; i < readers; i++ {
		quantiles = append(quantiles, fmt.Sprintf("percentile_disc(%f) WITHIN GROUP (ORDER BY %s)", float64(i)/readers, key.expr))
	}
	percent := min(100*sampleBytes/float64(size), 100)
	ask := fmt.Sprintf("SELECT %s FROM %s TABLESAMPLE SYSTEM (%g)", strings.Join(quantiles, ", "), f.from, percent)
	err = s.query(ctx, statement{text: ask}, func(r row) error {
		for _, bound := range r {
			if bound.Valid {
				bounds = append(bounds, bound.String)
			}
		}
		return nil
	})
	return bounds, err
}

// join returns a new session that sees what the split's own does.
func (f *Feed) join(ctx context.Context, parts split) (session, error) {
	s, err := f.dialect.connect(ctx)
	if err != nil {
		return nil, err
	}
	// Without NOWAIT, it could queue behind an ALTER TABLE that itself waits for the first session to end.
	steps := []string{"SET TRANSACTION SNAPSHOT '" + parts.snapshot + "'", "LOCK TABLE " + f.table + " IN ACCESS SHARE MODE NOWAIT"}
	err = s.begin(ctx)
	for i := 0; i < len(steps) && err == nil; i++ {
		err = s.query(ctx, statement{text: steps[i]}, func(row) error { return nil })
	}
	if err != nil {
		s.close(ctx)
		return nil, err
	}
	return s, nil
}
