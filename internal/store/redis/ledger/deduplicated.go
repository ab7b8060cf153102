package ledger

import (
	"context"
	"strconv"

	"github.com/redis/go-redis/v9"

	"feeder/internal/run/checks"
)

// Deduplicated is what sorting a whole input by key has found, for a kind whose target cannot tell.
type Deduplicated struct {
	// Duplicates counts the rows that gave way to a later one with the same key.
	Duplicates     int64  `json:"duplicates"`
	FirstDuplicate string `json:"first_duplicate,omitempty"`
	// Superseded has their positions as a roaring bitmap, for a load of vectors to pass over.
	Superseded []byte `json:"superseded,omitempty"`
	// Scanned says that the vectors' exact scan is done, and Nearest is what it found.
	Scanned bool             `json:"scanned,omitempty"`
	Nearest []checks.Nearest `json:"nearest,omitempty"`

	// Filtered counts the rows beyond the top of their list, Lists the lists, and Probes are some of those.
	Filtered int64          `json:"filtered,omitempty"`
	Lists    int64          `json:"lists,omitempty"`
	Probes   []checks.Probe `json:"probes,omitempty"`
	// Items are some of the ids in the lists.
	Items []string `json:"items,omitempty"`
}

// whilePlanned starts a script that must not leave keys behind a load that has been swept.
const whilePlanned = `if redis.call('EXISTS', KEYS[1]) == 0 then return 0 end `

var (
	saveDeduplicated = redis.NewScript(whilePlanned + `redis.call('SET', KEYS[2], ARGV[1]) return 1`)
	beginTask        = redis.NewScript(whilePlanned + `return redis.call('HINCRBY', KEYS[2], ARGV[1], 1)`)
)

// SaveDeduplicated stores what was found.
func (l Load) SaveDeduplicated(ctx context.Context, d Deduplicated) error {
	planned, err := saveDeduplicated.Run(ctx, l.ledger.client, []string{l.key("plan"), l.key("sifted")}, document{d}).Bool()
	if err == nil && !planned {
		return ErrNoPlan
	}
	return failed("save the duplicates", err)
}

// Deduplicated returns what SaveDeduplicated stored, or ErrNoPlan.
func (l Load) Deduplicated(ctx context.Context) (Deduplicated, error) {
	return readOne[Deduplicated]("read the duplicates", l.ledger.client.Get(ctx, l.key("sifted")), ErrNoPlan)
}

// Begin notes that a task is about to write, and reports whether any attempt has got this far before.
func (l Load) Begin(ctx context.Context, task int) (repeat bool, err error) {
	attempts, err := beginTask.Run(ctx, l.ledger.client, []string{l.key("plan"), l.key("attempts")}, strconv.Itoa(task)).Int64()
	if err == nil && attempts == 0 {
		return false, ErrNoPlan
	}
	return attempts > 1, failed("begin a task", err)
}
