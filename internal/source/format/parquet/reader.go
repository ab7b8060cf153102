package parquet

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/source/format/table"
)

// maxStep is how many rows are filled at a time: few enough to stay in the
// processor's cache while each column passes over them.
const maxStep = 64

var errSurplus = errors.New("a column has more values than rows")

// Opener reads the shards of a plan that Plan made.
func (f *Format) Opener(plan source.Plan) (source.Opener, error) {
	footers := lastFooter{shared: len(plan.Shards) >= manyShards}
	return table.Opener(f.Files, plan, func(out *table.Reader, shard source.Shard, d detail) error {
		r := &reader{file: out.File, schema: plan.Schema, keys: d.Keys, group: shard.Start, position: shard.Position, left: shard.Rows, step: 1}
		out.Fill, out.Release = r.next, r.close
		return guard(func() error {
			l, err := footers.of(plan.Input.Parts[shard.Part]).decode(r.file)
			if err != nil {
				return err
			}
			r.spillOver = pageLimits(&l.footer.Metadata().RowGroups[r.group])
			return r.openColumns(f, l)
		})
	})
}

type reader struct {
	file     *table.File
	schema   record.Schema
	keys     int
	group    int64
	columns  []cells
	position int64
	left     int64
	// step follows the size of the rows last read, so that large rows make short batches.
	step     int
	verdicts [maxStep]verdict
	// spillOver gives the size past which a column's pages go through a temporary file.
	spillOver func(column int) int64
	// staging is set if the columns' pages would take too much memory side by side.
	staging *staging
}

func (r *reader) openColumns(f *Format, l *layout) error {
	open := func(column int) (cells, error) {
		c := r.schema[column]
		return r.openCells(l, c.Name, goal{typ: c.Type, zone: f.Zone})
	}
	if r.held(l) > heldPages {
		r.staging = newStaging(r.schema, r.left, r.position == 1, open)
		for _, c := range r.staging.staged {
			r.columns = append(r.columns, c)
		}
		return nil
	}
	for i, c := range r.schema {
		opened, err := open(i)
		if err != nil {
			return fmt.Errorf("column %q in row group %d: %w", c.Name, r.group+1, err)
		}
		r.columns = append(r.columns, opened)
	}
	return nil
}

func (r *reader) openCells(l *layout, name string, to goal) (cells, error) {
	e, ok := l.find(name)
	switch {
	case !ok:
		return absent{}, nil
	case e.refusal != nil:
		return nil, errors.New("it is " + e.refusal.what)
	case e.rows != nil:
		next := e.rows.start + l.rowsBefore[r.group]*e.rows.step
		return &rangeCells{name: name, next: next, step: e.rows.step, goal: to}, nil
	case e.parts != nil:
		return r.openVector(l, e, to)
	}
	return r.openColumn(l, name, e.field, to)
}

func (r *reader) openVector(l *layout, e entry, to goal) (cells, error) {
	vector := &vectorCells{name: e.name, goal: to}
	for i, part := range e.parts {
		opened, err := r.openColumn(l, e.name, part, goal{typ: vectorSchema[i].Type, zone: to.zone})
		if err != nil {
			vector.close()
			return nil, err
		}
		vector.parts = append(vector.parts, opened)
	}
	return vector, nil
}

func (r *reader) openColumn(l *layout, name string, f field, to goal) (*column, error) {
	if f.list {
		to.typ = to.typ.Elem()
	}
	pages, err := openPages(r.file, l.footer, r.group, f.leaf, r.spillOver(f.leaf.Index()))
	if err != nil {
		return nil, err
	}
	return &column{field: f, name: name, goal: to, pages: pages, maxLevel: byte(f.leaf.MaxDefinitionLevel())}, nil
}

func (r *reader) next(batch *source.Batch, room int) error {
	if r.left == 0 {
		return cmp.Or(guard(r.checkDrained), io.EOF)
	}
	return guard(func() error { return r.fill(batch, int(min(int64(room), r.left))) })
}

func (r *reader) fill(batch *source.Batch, room int) error {
	if r.staging != nil {
		ready, err := r.staging.prepare(r.left)
		if err != nil {
			return r.failure(r.staging.column, err)
		}
		room = int(min(int64(room), ready))
	}
	width := len(r.columns)
	for done, size := 0, 0; done < room && size < table.BatchBytes; {
		step, err := r.fit(min(r.step, room-done))
		if err != nil {
			return err
		}
		rows := r.verdicts[:step]
		clear(rows)
		for i, c := range r.columns {
			if err := c.read(batch.Cells[done*width+i:], width, rows); err != nil {
				return r.failure(i, err)
			}
		}
		largest := 1
		for i := range rows {
			r.add(batch, table.Slot(batch, width, done+i), &rows[i])
			size, largest = size+rows[i].size, max(largest, rows[i].size)
		}
		done += len(rows)
		r.step = max(1, min(maxStep, 2*r.step, table.BatchBytes/4/largest))
	}
	return nil
}

// fit shortens a step so that it holds about one largest record at most, even where large rows follow small ones.
func (r *reader) fit(rows int) (int, error) {
	for i, c := range r.columns {
		var err error
		if rows, err = c.fit(rows, table.MaxRecordBytes/len(r.columns)); err != nil {
			return 0, r.failure(i, err)
		}
	}
	return rows, nil
}

func (r *reader) failure(column int, err error) error {
	switch {
	case errors.Is(err, io.EOF):
		return fmt.Errorf("column %q has fewer values than row group %d has rows", r.schema[column].Name, r.group+1)
	case errors.Is(err, errSurplus):
		return fmt.Errorf("column %q has more values than row group %d has rows", r.schema[column].Name, r.group+1)
	}
	return fmt.Errorf("column %q in row group %d: %w", r.schema[column].Name, r.group+1, err)
}

func (r *reader) add(batch *source.Batch, values []record.Value, v *verdict) {
	if v.err == nil && v.size <= table.MaxRecordBytes {
		batch.Rows = append(batch.Rows, record.Row{Position: r.position, Values: values})
	} else {
		reason := "the row " + errTooLarge.Error()
		if v.err != nil {
			reason = v.column + " " + v.err.Error()
		}
		reject := source.Reject{
			Position: r.position, Key: table.RejectKey(values[:r.keys]), Column: v.column, Reason: reason,
			Record: source.Excerpt(r.schema, values), Unread: v.unread,
		}
		if v.err == nil {
			reject.Values = slices.Clone(values)
		}
		reject.Keep(r.schema, values)
		batch.Rejects = append(batch.Rejects, reject)
	}
	r.position++
	r.left--
}

// checkDrained finds rows that the footer does not count.
func (r *reader) checkDrained() error {
	for i, c := range r.columns {
		if err := drained(c); err != nil {
			return r.failure(i, err)
		}
	}
	return nil
}

func drained(c cells) error {
	err := c.advance()
	if errors.Is(err, io.EOF) {
		return nil
	}
	return cmp.Or(err, errSurplus)
}

func (r *reader) close() {
	if r.staging != nil {
		r.staging.close()
	}
	for _, c := range r.columns {
		c.close()
	}
	r.columns, r.staging = nil, nil
}

// cells yields one column's values in one row group.
type cells interface {
	// fit returns how many of the next rows are sure to take no more than size bytes, and at least one.
	fit(rows, size int) (int, error)
	// read puts the next len(rows) values in every stride-th cell.
	read(cells []record.Value, stride int, rows []verdict) error
	// advance returns io.EOF if the file stores no further value.
	advance() error
	close()
}

// unpaged is embedded by the cells that have no pages of the file to drain or to release.
type unpaged struct{}

func (unpaged) advance() error { return io.EOF }

func (unpaged) close() {}

// absent is a column that other parts have.
type absent struct{ unpaged }

func (absent) fit(rows, _ int) (int, error) { return rows, nil }

func (absent) read(cells []record.Value, stride int, rows []verdict) error {
	for row := range rows {
		cells[row*stride] = record.Value{}
	}
	return nil
}
