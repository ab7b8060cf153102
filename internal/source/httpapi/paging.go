package httpapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"feeder/internal/fault"
	"feeder/internal/record"
	"feeder/internal/source"
	"feeder/internal/spec"
)

// maxPointerBytes bounds a token or link, and so a page's Resume.
const maxPointerBytes = 64 << 10

// onward is what follows a page.
type onward struct {
	more bool
	// pointer is a sealed token or link. Paging by offset has none.
	pointer string
}

func (f *Feed) urlOf(at place, offset int64, lower source.Mark) (string, error) {
	paging := f.spec.Paging
	pointer, ok := f.secrets.unseal(at.Next)
	if !ok {
		return "", fault.BadInput.Errorf("the source's address or headers have changed since the scan began; start the scan again")
	}
	q := f.address.query
	switch {
	case paging.Offset != "":
		q = q.with(paging.Offset, strconv.FormatInt(offset, 10))
	case pointer == "":
	case paging.Token != "":
		q = q.with(paging.Param, pointer)
	default:
		return f.address.expand(pointer), nil
	}
	if paging.Limit != "" && paging.Size > 0 {
		q = q.with(paging.Limit, strconv.Itoa(paging.Size))
	}
	if f.spec.Since != "" && !lower.IsZero() {
		q = q.with(f.spec.Since, formatSince(lower, f.spec.SinceFormat))
	}
	return f.address.url(f.address.path, q), nil
}

// formatSince rounds down, as each of these forms does, so that the window only grows.
func formatSince(lower source.Mark, format spec.TimeFormat) string {
	t, isTime := lower.Time()
	switch {
	case !isTime:
		return lower.String()
	case format == spec.EpochSeconds:
		return strconv.FormatInt(t.Unix(), 10)
	case format == spec.EpochMillis:
		return strconv.FormatInt(t.UnixMilli(), 10)
	}
	return t.Format(time.RFC3339)
}

// turn returns a page's records and what follows them.
func (f *Feed) turn(doc document, at place) (items []gjson.Result, next onward, err error) {
	array := lookup(doc.root, f.spec.Items)
	if !array.IsArray() && (!array.Exists() || array.Type != gjson.Null) {
		return nil, next, f.noItems(doc, array)
	}
	if array.Get("#").Int() > maxRecords {
		return nil, next, errPageTooLarge
	}
	items = array.Array()
	if f.spec.Paging.Offset != "" {
		next.more = len(items) > 0
	} else if next, err = f.follow(doc); err != nil {
		return nil, next, err
	}
	signs := readSigns(doc, f.spec.Items, len(items))
	switch {
	case !next.more:
		err = f.checkEnd(doc, signs, at)
	case signs.last && signs.flag == "" && next.pointer != "" && (len(items) == 0 || next.pointer == at.Next):
		// An API that can be tailed gives a token with its last page too.
		next = onward{}
	case array.Type == gjson.Null:
		err = fault.BadInput.Errorf("the records are null, though more pages follow")
	}
	return items, next, err
}

func (f *Feed) noItems(doc document, found gjson.Result) error {
	advice := f.explanation(doc.root.Raw)
	if advice == "" && doc.root.IsObject() {
		var keys []string
		for key := range doc.root.ForEach {
			keys = append(keys, key.Str)
		}
		advice = fmt.Sprintf("; set `items:` to its path (the page's keys are: %s)", f.secrets.scrub(strings.Join(keys, ", ")))
	}
	subject := "the answer"
	if f.spec.Items != "" {
		subject = strconv.Quote(f.spec.Items)
	}
	return fault.BadInput.Errorf("%s is %s, where the array of records was expected%s", subject, describe(found), advice)
}

// pointerPath returns where in a page its token or link is, or nothing for the Link header.
func (f *Feed) pointerPath() string { return cmp.Or(f.spec.Paging.Token, f.spec.Paging.Next) }

func (f *Feed) follow(doc document) (onward, error) {
	pointer := nextLink(doc.header)
	if path := f.pointerPath(); path != "" {
		value := lookup(doc.root, path)
		if value.Type == gjson.JSON || value.Type == gjson.True {
			return onward{}, fault.BadInput.Errorf("%q is %s, where the next page's token or link was expected", path, describe(value))
		}
		pointer = text(value)
	}
	if pointer == "" {
		return onward{}, nil
	}
	if len(pointer) > maxPointerBytes || strings.Contains(pointer, sealMark) || !utf8.ValidString(pointer) {
		return onward{}, fault.BadInput.Errorf("the next page's token or link is not text of at most %d KiB", maxPointerBytes>>10)
	}
	if f.spec.Paging.Token == "" {
		link, err := doc.url.Parse(pointer)
		if err != nil {
			return onward{}, fault.BadInput.Errorf("the next link is not a valid URL")
		}
		var same bool
		if pointer, same = f.address.shorten(link); !same {
			return onward{}, fault.BadInput.Errorf("the next link leads to another origin, %s; if the API is there, set source.http to it",
				f.secrets.scrub(originOf(link)))
		}
	}
	return onward{more: true, pointer: f.secrets.seal(pointer)}, nil
}

// checkEnd refuses to take a page for the last when it says otherwise.
func (f *Feed) checkEnd(doc document, s signs, at place) error {
	sign := s.flag
	// On a first page, a way onward that the settings do not name is a mistake in them.
	// Later, the settings have proved right, and it may be a token for tailing.
	path := f.pointerPath()
	unproven := at.Pages == 0 && f.spec.Paging.Offset == "" && (path == "" || !lookup(doc.root, path).Exists())
	if sign == "" && unproven && !s.last {
		if sign = s.pointer; sign == "" && path == "" {
			sign = s.hint
		}
	}
	sign = f.secrets.scrub(sign)
	switch {
	case sign == "":
		return nil
	case !unproven:
		return fault.BadInput.Errorf("%s says that more pages follow, but the page gives no way to reach them", sign)
	case path != "":
		return fault.Config.Errorf("%s says that more pages follow, but the page has no %q; check `paging:`", sign, path)
	}
	return fault.Config.Errorf("%s says that more pages follow; set `paging:` to {token: PATH, param: NAME}, {next: PATH} or {offset: NAME}",
		sign)
}

// place is all that a scan knows between two pages. It is stored as a page's Resume,
// so that stopping and resuming changes nothing, and it holds no secret.
type place struct {
	Pages   int64 `json:"pages"`
	Records int64 `json:"records"`
	// Next is the sealed token or link of the page to come.
	Next    string        `json:"next,omitempty"`
	Done    bool          `json:"done,omitempty"`
	Columns record.Schema `json:"columns,omitempty"`
	Watch   watch         `json:"watch,omitzero"`
	Seam    seam          `json:"seam,omitzero"`
	Unseen  unseen        `json:"unseen,omitzero"`
	Delay   delay         `json:"delay,omitzero"`
}

func resume(after []byte) (at place, err error) {
	if len(after) > 0 && json.Unmarshal(after, &at) != nil {
		return place{}, fault.BadInput.Errorf("the saved place of the scan cannot be read; start the scan again")
	}
	return at, nil
}

func (p place) encode() []byte {
	// Strings, integers and types always marshal.
	data, _ := json.Marshal(p)
	return data
}
