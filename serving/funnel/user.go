package funnel

import (
	"cmp"
	"context"
	"math"
	"slices"

	"feeder/internal/record"
	"feeder/serving/api"
	"feeder/serving/data"
)

// How many of a user's tags, and of the lists that they name, are used.
const (
	maxTags  = 256
	maxLists = 32
)

// user is what the features say of the request's user.
type user struct {
	// version is nil if there are no user features, and row if this user has none.
	version *data.Version
	row     []record.Value
	tags    []string
	seen    []string
	vector  []float32
}

// readUser pins every version, and meanwhile reads the user.
func (r *run) readUser(ctx context.Context) int {
	ctx, cancel := context.WithDeadline(ctx, r.ends.user)
	defer cancel()
	r.pins = make(map[string]pin, len(r.scene.pipelines))
	for _, name := range r.scene.pipelines {
		r.pins[name] = pin{Version: r.Reader.Fresh(name)}
	}
	if name := r.User.Features; name != "" {
		if err := r.describeUser(ctx, name); err != nil {
			r.failed(api.Unranked, name, err)
		}
	}
	for name, p := range r.pins {
		if p.Version == nil {
			p.Version, p.err = r.Reader.Pin(ctx, name)
			r.pins[name] = p
		}
	}
	r.Segments = r.lists(cmp.Or(r.User.Segment, r.User.Tags))
	r.answer.Funnel.UserFound = r.user.row != nil
	if r.user.row == nil {
		return 0
	}
	return 1
}

func (r *run) describeUser(ctx context.Context, pipeline string) (err error) {
	u := &r.user
	if u.version, err = r.Reader.Pin(ctx, pipeline); err != nil {
		return err
	}
	if r.Request.User != "" {
		if u.row, err = r.Reader.User(ctx, u.version, r.Request.User); err != nil {
			return err
		}
	}
	r.used(u.version)
	r.wantUserColumns(u.version)
	r.wantSums(u.version, !r.scene.Rank.IsZero(), u.row)
	u.tags, u.seen = data.Texts(record.Listed(u.cell(r.User.Tags))), data.IDs(u.cell(r.User.Seen))
	u.tags = u.tags[:min(len(u.tags), maxTags)]
	if vector := u.cell(r.User.Vector); vector.Type().IsList() && vector.Type().Elem().IsNumber() {
		u.vector = vector.AppendVector(nil)
	}
	if slices.ContainsFunc(u.vector, func(x float32) bool { return math.IsNaN(float64(x)) || math.IsInf(float64(x), 0) }) ||
		!slices.ContainsFunc(u.vector, func(x float32) bool { return x != 0 }) {
		u.vector = nil
	}
	return nil
}

// cell returns a column's value, or null.
func (u *user) cell(column string) record.Value {
	if u.row == nil || column == "" || u.version.Schema.Index(column) < 0 {
		return record.Value{}
	}
	return u.row[u.version.Schema.Index(column)]
}

// lists returns the names of lists that a column of the user holds or, if it holds none, the request's segment.
func (r *run) lists(column string) []string {
	names := data.Texts(r.user.cell(column))
	if column == r.User.Tags {
		names = r.user.tags
	}
	if len(names) == 0 && r.Request.Segment != "" {
		return []string{r.Request.Segment}
	}
	return names[:min(len(names), maxLists)]
}
