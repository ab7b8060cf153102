package config

import (
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"

	"feeder/internal/spec"
)

func checkFile(s spec.Source, f found) {
	if s.Format == spec.Parquet || s.Format == spec.JSONL || s.Format == spec.Avro {
		for _, key := range f.among("separator", "header", "decimal", "quoting", "escape") {
			f[key].fail("%s files have no %s", s.Format, key)
		}
	}
	if s.Connection != "" && s.File != "" && !s.InS3() {
		f["connection"].fail("applies only to a file that starts with s3://")
	}
	if s.Encoding != "" && (s.Format == spec.Parquet || s.Format == spec.Avro || s.Format == spec.XLSX) {
		f["encoding"].fail("%s files have no text encoding", s.Format)
	}
	if s.Sheet != "" && s.Format != "" && s.Format != spec.XLSX {
		f["sheet"].fail("%s files have no sheets", s.Format)
	}
}

func hasWildcard(s spec.Source) bool {
	return strings.ContainsAny(strings.TrimPrefix(s.File, s.Root), "*?[")
}

var urlScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)

func (v value) sourceFile(text string) string {
	switch scheme := urlScheme.FindString(text); scheme {
	case "":
		return v.filePath(text)
	case spec.S3Scheme, "s3a://", "s3n://":
		return v.objectPath(text[len(scheme):])
	case "postgres://", "postgresql://", "mysql://":
		v.fail("%s is no path: write `database: URL` in place of file", scheme)
	case "http://", "https://":
		v.fail("%s is no path: download the file, or write `http: URL` for an API that answers with JSON", scheme)
	default:
		v.fail("%s is not supported: give a path on this machine, or an s3:// URL", scheme)
	}
	return ""
}

func (v value) marker(text string) string {
	switch {
	case text == "none":
		return ""
	case strings.Contains(text, "/") || strings.EqualFold(text, "none") || text == "false" || text == "true":
		v.fail("expected a file name such as _SUCCESS, or none, found %s", v.shown())
	}
	return text
}

// header reads a line's number, or the names for a file that has no header.
func (v value) header() (spec.Header, bool) {
	switch {
	case v.n.shape == list:
		names, ok := listOf("column")(v)
		return spec.Header{Names: names}, ok
	case v.n.shape == scalar && slices.Contains([]string{"false", "none", "no", "true", "yes"}, strings.ToLower(v.n.text)):
		v.fail("a header is found with no setting; for a file without one, name its columns in order, as in `header: [id, age]`")
		return spec.Header{}, false
	}
	line, ok := v.integer()
	return spec.Header{Line: line}, ok
}

// nullWords reads a list that may be empty, as may a word, for JSON's "".
func (v value) nullWords() ([]string, bool) {
	words := []string{}
	if v.n.shape == list && len(v.n.items) == 0 {
		return words, true
	}
	for _, item := range v.items() {
		word, ok := item.expand()
		if !ok {
			return nil, false
		}
		words = append(words, word)
	}
	return words, true
}

func (v value) decimalMark() (string, bool) {
	if v.n.shape == nothing {
		v.fail(`expected "." or ",", in quotes`)
		return "", false
	}
	return v.word()
}

func (v value) separator() (string, bool) {
	if v.n.shape != broken && v.n.text == "" {
		v.fail(`expected one character in quotes, such as ";" or "|"`)
		return "", false
	}
	text, ok := v.text()
	switch {
	case !ok:
	case text == `\t` || text == "tab":
		return "\t", true
	case text == `\x01` || text == `\001` || text == `\u0001`:
		return "\x01", true
	case utf8.RuneCountInString(text) != 1:
		v.fail(`expected one character such as ";", or tab, found %s`, v.shown())
	case strings.ContainsAny(text, "\"\r\n\x00"):
		v.fail("%s cannot separate fields", v.shown())
	default:
		return text, true
	}
	return "", false
}

// encoding returns the WHATWG name, so that another label for the same encoding is the same config.
func (v value) encoding(text string) string {
	if enc, err := htmlindex.Get(text); err == nil && enc != encoding.Replacement {
		if name, err := htmlindex.Name(enc); err == nil {
			return name
		}
	}
	hint := "use a WHATWG name, such as utf-8, windows-1252 or gb18030"
	common := []string{"utf-8", "utf-16le", "latin1", "windows-1252", "gb18030", "gbk", "big5", "shift_jis", "euc-kr"}
	if best := closest(text, common); best != "" {
		hint = didYouMean(best)
	}
	v.fail("unknown encoding %s (%s)", v.shown(), hint)
	return ""
}

func (d *draft) readCovers(v value) {
	c := &d.spec.Covers
	var through string
	f := v.fields(c, readers{"through": into(&through)})
	if f.has("column") && (f.has("partition") || f.has("through")) {
		v.fail("the covered time comes from a column or from a partition's name, not both")
	}
	if c.Column != "" {
		d.mentions = append(d.mentions, mention{c.Column, f["column"]})
	}
	edge, unit, _ := strings.Cut(through, "_of_")
	c.AtStart = edge == "start"
	if period := map[string]time.Duration{"day": 24 * time.Hour, "hour": time.Hour}[unit]; period != 0 {
		if c.Period != 0 && c.Period != period {
			f["period"].fail("%s sets the period to one %s: write `through: %s` to choose another", through, unit, edge)
		}
		c.Period = period
	}
}
