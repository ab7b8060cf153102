package elasticsearch

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"feeder/internal/kind/filter"
	"feeder/internal/kind/tags/docstore"
	"feeder/internal/record"
)

const (
	// maxScored leaves room for the filters under the lowest default max_clause_count, 1,024.
	// Tags beyond it still match, but add to the score only once for each column.
	maxScored = 800
	// maxTerms is the default max_terms_count, and maxTermBytes is Lucene's limit.
	maxTerms     = 65_536
	maxTermBytes = 32_766

	matchNone = `{"match_none":{}}`
)

var bounds = map[filter.Op]string{filter.Less: "lt", filter.AtMost: "lte", filter.Greater: "gt", filter.AtLeast: "gte"}

// searchBody returns the request, or nil if nothing can match.
func searchBody(q docstore.Query, columns record.Schema) []byte {
	if q.Limit <= 0 {
		return nil
	}
	b := appendHead(make([]byte, 0, 1024), min(q.Limit, maxHits))
	b = append(b, `"sort":["_score",`...)
	if columns.Index(q.OrderBy) >= 0 && q.OrderBy != "" {
		b = append(appendField(b, q.OrderBy), `{"order":"desc"}},`...)
	}
	b = append(b, `"`+keyField+`"],"query":{"bool":{"minimum_should_match":1,"should":[`...)
	before := len(b)
	if b = appendTags(b, q, columns); len(b) == before {
		return nil
	}
	b = append(b, `],"filter":[{"term":{"`+stateField+`":"`+string(stateLive)+`"}}`...)
	for _, c := range q.Where {
		b = appendCondition(append(b, ','), c, typeOf(columns, c.Column))
	}
	b = append(b, `],"must_not":[`...)
	for keys := range slices.Chunk(possibleKeys(q.Exclude), maxTerms) {
		b = append(separate(b), `{"terms":{"`+keyField+`":`...)
		b = append(appendStrings(b, keys), "}}"...)
	}
	return append(b, "]}}}"...)
}

func appendTags(b []byte, q docstore.Query, columns record.Schema) []byte {
	tags, seen := make([]record.Value, 0, len(q.Tags)), make(map[string]bool, len(q.Tags))
	for _, tag := range q.Tags {
		if !seen[tag] {
			seen[tag], tags = true, append(tags, record.StringValue(tag))
		}
	}
	for _, column := range q.Columns {
		terms := fitting(tags, typeOf(columns, column))
		scored := min(len(terms), maxScored/len(q.Columns))
		for _, term := range terms[:scored] {
			b = appendField(append(separate(b), `{"term":`...), column)
			b = append(appendTerm(b, term), "}}"...)
		}
		b = appendTerms(b, column, terms[scored:])
	}
	return b
}

// typeOf returns the type of a column's elements, which is Unknown if the index lacks it.
func typeOf(columns record.Schema, name string) record.Type {
	if i := columns.Index(name); i >= 0 {
		return columns[i].Type.Elem()
	}
	return record.Unknown
}

func appendCondition(b []byte, c filter.Condition, to record.Type) []byte {
	if bound, orders := bounds[c.Op]; orders && len(c.Values) == 1 {
		return appendRange(b, c.Column, bound, c.Values[0], to)
	}
	switch terms := fitting(c.Values, to); {
	case c.Op == filter.In && len(terms) > 0:
		return append(appendTerms(append(b, `{"bool":{"should":[`...), c.Column, terms), "]}}"...)
	case c.Op == filter.InOrListed && len(c.Values) > 0:
		// The pattern is the same for any values, so the server's query cache keeps its matches.
		b = appendField(append(b, `{"bool":{"should":[{"regexp":`...), c.Column)
		b = append(gjson.AppendJSONString(b, ".*["+regexp.QuoteMeta(filter.ListMarks)+"].*"), "}}"...)
		return append(appendTerms(b, c.Column, terms), "]}}"...)
	case c.Op == filter.NotIn:
		return append(appendTerms(append(b, `{"bool":{"must_not":[`...), c.Column, terms), "]}}"...)
	}
	return append(b, matchNone...)
}

func appendRange(b []byte, column, bound string, v record.Value, to record.Type) []byte {
	below := bound[0] == 'l'
	limit, fits := fit(v, to)
	// A limit that the column cannot hold still divides its values.
	switch f := v.Float(); {
	case fits:
	case !v.Type().IsNumber() || !to.IsNumber() || math.IsNaN(f):
		return append(b, matchNone...)
	case math.IsInf(f, 0) || to == record.Int64 && math.Abs(f) >= math.MaxInt64:
		if below != (f > 0) {
			return append(b, matchNone...)
		}
		return append(gjson.AppendJSONString(append(b, `{"exists":{"field":`...), docstore.FieldName(column)), "}}"...)
	case to == record.Float:
		limit = record.FloatValue(f)
	case f == math.Trunc(f):
		limit = record.IntValue(int64(f))
	case below:
		limit, bound = record.IntValue(int64(math.Floor(f))), "lte"
	default:
		limit, bound = record.IntValue(int64(math.Ceil(f))), "gte"
	}
	b = appendField(append(b, `{"range":`...), column)
	b = append(append(append(b, `{"`...), bound...), `":`...)
	return append(appendTerm(b, limit), "}}}"...)
}

// fitting returns, in a field's type, those of the values that it can hold. Any other would fail the request.
func fitting(values []record.Value, to record.Type) []record.Value {
	terms := make([]record.Value, 0, len(values))
	for _, v := range values {
		if term, fits := fit(v, to); fits {
			terms = append(terms, term)
		}
	}
	return terms
}

func fit(v record.Value, to record.Type) (record.Value, bool) {
	if to == record.Unknown {
		return v, false
	}
	v, err := record.Convert(v, to, nil)
	switch {
	case err != nil || !docstore.Storable(v):
		return v, false
	case to == record.Timestamp:
		year := v.Time().Year()
		return v, year >= 0 && year <= 9999
	}
	return v, len(v.Text()) <= maxTermBytes && utf8.ValidString(v.Text())
}

func appendTerm(b []byte, v record.Value) []byte {
	if v.Type() == record.Timestamp {
		// A time without a fraction would stand for its whole second.
		return v.Time().AppendFormat(b, `"2006-01-02T15:04:05.000Z"`)
	}
	return v.AppendJSON(b)
}

// appendTerms adds to an array the queries that together find any of the terms.
func appendTerms(b []byte, column string, terms []record.Value) []byte {
	for some := range slices.Chunk(terms, maxTerms) {
		b = append(appendField(append(separate(b), `{"terms":`...), column), '[')
		for _, term := range some {
			b = appendTerm(separate(b), term)
		}
		b = append(b, "]}}"...)
	}
	return b
}

func appendStrings(b []byte, texts []string) []byte {
	b = append(b, '[')
	for _, text := range texts {
		b = gjson.AppendJSONString(separate(b), text)
	}
	return append(b, ']')
}

// appendHead opens a search that loads no document and counts nothing.
func appendHead(b []byte, size int) []byte {
	b = append(b, `{"stored_fields":"_none_","track_total_hits":false,"size":`...)
	return append(strconv.AppendInt(b, int64(size), 10), ',')
}

// appendField opens an object whose key is the column's field.
func appendField(b []byte, column string) []byte {
	return append(gjson.AppendJSONString(append(b, '{'), docstore.FieldName(column)), ':')
}

// separate prepares for the next element of an array.
func separate(b []byte) []byte {
	if b[len(b)-1] == '[' {
		return b
	}
	return append(b, ',')
}
