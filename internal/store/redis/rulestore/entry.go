package rulestore

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"feeder/internal/fault"
	"feeder/internal/kind/rule"
)

// entry is what Redis holds for an id: fixed-width fields, and then a live rule's JSON. The fields
// that are compared have only digits, which sort alike in every locale. Empty is no entry.
type entry string

// Where each field of an entry ends. write.lua has the same numbers.
const (
	timeEnd    = 21 // seconds since the year 1, and nanoseconds
	stampEnd   = 41 // the version, shifted to be unsigned
	offsetEnd  = 61 // the Kafka offset plus 1, or 0 from a snapshot
	rankEnd    = 62
	orderEnd   = 77 // a hash of the content
	kindEnd    = 78
	headEnd    = 91  // when a pull first lacked the rule, in milliseconds, or 0
	writtenEnd = 104 // when the script wrote it, in milliseconds
)

// The kinds of entry.
const (
	live    = "r"
	deleted = "d"
	// removed is the tombstone of a rule that a snapshot lacked.
	removed = "m"
)

// The ranks settle equal stamps and offsets: the higher wins.
const (
	rankOther    = "0"
	rankTakedown = "1"
	rankDelete   = "2"
	rankMended   = "3"
)

const (
	// hashModulus keeps the sum of two hashes exact in Lua.
	hashModulus  = 1_000_000_000_000_000
	fromSnapshot = -1
	noOffset     = "00000000000000000000"
	noMillis     = "0000000000000"
)

// newEntry encodes a normal rule that has passed its check.
func newEntry(r rule.Rule, offset int64) entry {
	content := jsonOf(r)
	kind, rank, body := live, rankOther, content
	if r.Deleted {
		kind, rank, body = deleted, rankDelete, ""
	} else if r.IsTakedown() && r.Doubt == "" { // one in doubt gives way when its message is read again
		rank = rankTakedown
	}
	return entry(timeKey(r.UpdatedAt) + digits(uint64(r.Version)^1<<63, stampEnd-timeEnd) + digits(uint64(offset)+1, offsetEnd-stampEnd) +
		rank + digits(xxh3.HashString(content)%hashModulus, orderEnd-rankEnd) + kind + noMillis + noMillis + body)
}

func jsonOf(r rule.Rule) string {
	data, _ := json.Marshal(r) // Only a rule that fails its check cannot be encoded.
	return string(data)
}

func digits(n uint64, width int) string {
	text := strconv.FormatUint(n, 10)
	return noOffset[:width-len(text)] + text
}

// timeKey is empty for the zero time, and sorts as times do.
func timeKey(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return fmt.Sprintf("%012d%09d", t.Unix()-time.Time{}.Unix(), t.Nanosecond())
}

// entryOf takes what is too short to be an entry for none, as the script does.
func entryOf(value any) entry {
	if text, _ := value.(string); len(text) >= writtenEnd {
		return entry(text)
	}
	return ""
}

func (e entry) field(from, to int) string {
	if e == "" {
		return ""
	}
	return string(e[from:to])
}

func (e entry) with(from int, text string) entry { return e[:from] + entry(text) + e[from+len(text):] }

func (e entry) stamp() string { return e.field(0, stampEnd) }
func (e entry) order() string { return e.field(0, orderEnd) }
func (e entry) head() string  { return e.field(0, headEnd) }
func (e entry) hash() string  { return e.field(rankEnd, orderEnd) }
func (e entry) kind() string  { return e.field(orderEnd, kindEnd) }
func (e entry) body() string  { return e.field(writtenEnd, len(e)) }
func (e entry) isLive() bool  { return e.kind() == live }

func (e entry) offset() string { return e.field(stampEnd, offsetEnd) }
func (e entry) streamed() bool { return e.offset() > noOffset }
func (e entry) lacked() int64  { return number(e.field(kindEnd, headEnd)) }
func (e entry) written() int64 { return number(e.field(headEnd, writtenEnd)) }
func (e entry) group() string  { return gjson.Get(e.body(), "group").Str }

func (e entry) isTakedown() bool {
	return e.isLive() && rule.Rule{Action: rule.Action(gjson.Get(e.body(), "action").Str)}.IsTakedown()
}

// isLater orders two entries of one id as write.lua does: against a delete that is dated by its commit, the offset decides.
func (e entry) isLater(other entry) bool {
	const secondsEnd, slackSeconds = 12, 3600
	byCommit := e.field(timeEnd, stampEnd) == noOffset || other.field(timeEnd, stampEnd) == noOffset
	apart := number(e.field(0, secondsEnd)) - number(other.field(0, secondsEnd))
	byOffset := e.streamed() && other.streamed() && e.offset() != other.offset()
	if byCommit && byOffset && max(apart, -apart) <= slackSeconds {
		return e.offset() > other.offset()
	}
	return e.order() > other.order()
}

// weight is what the entry adds to the store's digest.
func (e entry) weight() int64 {
	if !e.isLive() {
		return 0
	}
	return number(e.hash())
}

func reweigh(digest, less, more int64) int64 {
	return (digest + hashModulus - less + more) % hashModulus
}

// before reports whether the change was surely made before the time with this key.
// A time without a fraction may have been cut short, so all of its second must have passed.
func (e entry) before(key string) bool {
	const noFraction = "000000000"
	at := e.field(0, timeEnd)
	if second, whole := strings.CutSuffix(at, noFraction); whole {
		return second+"999999999" < key
	}
	return at < key
}

// rule returns nil unless the entry is live.
func (e entry) rule(id string) (*rule.Rule, error) {
	if !e.isLive() {
		return nil, nil
	}
	var r rule.Rule
	if err := json.Unmarshal([]byte(e.body()), &r); err != nil {
		return nil, fault.Corrupt.Errorf("rule %.80q is damaged in Redis: %w", id, err)
	}
	return &r, nil
}

// number reads what a script has written, and gives 0 for nothing.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
