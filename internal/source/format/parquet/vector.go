package parquet

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"feeder/internal/record"
	"feeder/internal/source/format/table"
)

// These are the fields of the struct in which Spark ML stores a vector, dense or sparse.
const (
	vectorType = iota
	vectorSize
	vectorIndices
	vectorValues
)

var vectorSchema = record.Schema{
	vectorType:    {Name: "type", Type: record.Int64},
	vectorSize:    {Name: "size", Type: record.Int64},
	vectorIndices: {Name: "indices", Type: record.ListOf(record.Int64)},
	vectorValues:  {Name: "values", Type: record.ListOf(record.Float)},
}

// sparkVector returns a vector's fields, or nil. It goes by the struct, since tools that rewrite a file drop Spark's metadata.
func (l *layout) sparkVector(node *parquet.Column) []field {
	if len(node.Columns()) != len(vectorSchema) {
		return nil
	}
	var parts []field
	for _, c := range vectorSchema {
		child := node.Column(c.Name)
		if child == nil {
			return nil
		}
		part, refused := l.describe(child, note{})
		if _, fits := table.Unify(part.typ(), c.Type); refused != nil || !fits {
			return nil
		}
		parts = append(parts, part)
	}
	return parts
}

func vectorField(parts []field) field {
	return field{parts: parts, list: true, scalar: scalar{typ: record.Float}}
}

// vectorCells reads Spark ML's vectors as lists, with the zeros of a sparse one written out.
type vectorCells struct {
	name  string
	goal  goal
	parts []*column

	fields []record.Value
	dense  []float64
}

// fit does not count the zeros of a sparse vector, since a column's vectors have one size.
func (c *vectorCells) fit(rows, size int) (_ int, err error) {
	for _, part := range c.parts {
		if rows, err = part.fit(rows, size); err != nil {
			return 0, err
		}
	}
	return rows, nil
}

func (c *vectorCells) read(cells []record.Value, stride int, rows []verdict) error {
	width := len(c.parts)
	c.fields = slices.Grow(c.fields[:0], width*len(rows))[:width*len(rows)]
	for i, part := range c.parts {
		if err := part.read(c.fields[i:], width, rows); err != nil {
			return err
		}
	}
	for row := range rows {
		fields := c.fields[row*width : (row+1)*width]
		v, err := c.assemble(fields)
		if err == nil {
			v, err = record.Convert(v, c.goal.typ, c.goal.zone)
		}
		if err != nil {
			rows[row].fail(c.name, err)
		}
		rows[row].size += v.Size() - fields[vectorIndices].Size() - fields[vectorValues].Size()
		cells[row*stride] = v
	}
	return nil
}

func (c *vectorCells) assemble(fields []record.Value) (record.Value, error) {
	const sparse, dense = 0, 1
	switch typ := fields[vectorType]; {
	case typ.IsNull():
		return record.Value{}, nil
	case typ.Int() == dense:
		return fields[vectorValues], nil
	case typ.Int() == sparse:
		return c.expand(fields[vectorSize], fields[vectorIndices], fields[vectorValues])
	default:
		return record.Value{}, fmt.Errorf("is a vector of type %s, which is neither dense nor sparse", typ)
	}
}

func (c *vectorCells) expand(size, indices, values record.Value) (record.Value, error) {
	switch {
	case size.IsNull() || size.Int() < 0 || indices.Len() != values.Len():
		return record.Value{}, errors.New("is a sparse vector with no size, or with more or fewer indices than values")
	case size.Int() > table.MaxRecordBytes/8:
		return record.Value{}, fmt.Errorf("is a sparse vector of size %d, which %w with its zeros", size.Int(), errTooLarge)
	}
	c.dense = slices.Grow(c.dense[:0], int(size.Int()))[:size.Int()]
	clear(c.dense)
	places := slices.Collect(indices.Elements())
	for i, value := range slices.Collect(values.Elements()) {
		place := places[i]
		if place.IsNull() || value.IsNull() || place.Int() < 0 || place.Int() >= size.Int() {
			return record.Value{}, fmt.Errorf("is a sparse vector of size %d with the value %s at index %s", size.Int(), value, place)
		}
		c.dense[place.Int()] = value.Float()
	}
	return record.DoublesValue(c.dense), nil
}

func (c *vectorCells) advance() error {
	for _, part := range c.parts {
		if err := part.advance(); !errors.Is(err, io.EOF) {
			return err
		}
	}
	return io.EOF
}

func (c *vectorCells) close() {
	for _, part := range c.parts {
		part.close()
	}
}
