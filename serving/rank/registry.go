package rank

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"feeder/internal/blob"
	"feeder/internal/record"
	"feeder/internal/spec"
)

const (
	pollEvery       = time.Second
	pollS3Every     = 15 * time.Second
	firstLoadWithin = 20 * time.Second
	// Of the newest maxVersions that work, the newest for each list of features stays loaded, up to maxLoaded.
	// An older model with the same features as a newer one could never be chosen.
	maxVersions = 32
	maxLoaded   = 8
)

// registry ranks with the newest model that the schemas satisfy.
type registry struct {
	finder finder
	log    *slog.Logger
	// models has the newest first.
	models atomic.Pointer[[]*model]

	// Only refresh uses these.
	entries map[string]*entry
	trouble string
}

// entry is what is known of one candidate.
type entry struct {
	// stamp is that of the files last parsed, whether or not they were good.
	stamp string
	// needs identifies the features of the last good model, which is nil while a newer one has the same.
	needs string
	model *model
	// trouble is the last error logged.
	trouble string
}

func newRegistry(ctx context.Context, store blob.Store, scene spec.Scene, log *slog.Logger) (Ranker, error) {
	f, err := newFinder(store, scene.Rank.Model)
	if err != nil {
		return nil, err
	}
	r := &registry{finder: f, log: log.With("scene", scene.Name, "registry", scene.Rank.Model.File), entries: map[string]*entry{}}
	r.models.Store(new([]*model))
	every := pollEvery
	if scene.Rank.Model.InS3() {
		every = pollS3Every
	}
	// An object store that hangs must not keep serving from starting.
	first, cancel := context.WithTimeout(ctx, firstLoadWithin)
	defer cancel()
	r.refresh(first)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(every):
				r.refresh(ctx)
			}
		}
	}()
	return r, nil
}

func (r *registry) Rank(ctx context.Context, in *Input) (Result, error) {
	models := *r.models.Load()
	if len(models) == 0 {
		return Result{}, fmt.Errorf("%w: the registry holds no model that is ready and can be read", ErrUnfit)
	}
	for _, m := range models {
		if columns, err := m.binder.bind(in); err == nil {
			return m.score(ctx, in, columns)
		}
	}
	_, err := models[0].binder.bind(in)
	return Result{}, fmt.Errorf("%w: the features satisfy no model; the newest, %s, needs %w", ErrUnfit, models[0].name, err)
}

func (r *registry) refresh(ctx context.Context) {
	candidates, err := r.finder.candidates(ctx)
	if err != nil {
		r.warnOnce(&r.trouble, "cannot list the registry; its loaded models stay in use", err)
		return
	}
	var models []*model
	visited, covered, working := map[string]*entry{}, map[string]bool{}, 0
	for _, c := range candidates {
		if len(models) == maxLoaded || working == maxVersions || ctx.Err() != nil {
			break
		}
		e := r.visit(ctx, c, covered)
		visited[c.path] = e
		if e.needs == "" {
			continue
		}
		working++
		if covered[e.needs] {
			e.model = nil
		} else {
			covered[e.needs], models = true, append(models, e.model)
		}
	}
	if ctx.Err() != nil {
		return
	}
	r.entries = visited
	old := *r.models.Swap(&models)
	if len(models) == 0 {
		r.warnOnce(&r.trouble, "cannot rank", r.finder.errEmpty())
		return
	}
	r.trouble = ""
	if len(old) == 0 || old[0] != models[0] {
		r.log.Info("loaded the newest model", "model", models[0].name, "features", len(models[0].trees.Features))
	}
}

func (f finder) errEmpty() error {
	if f.marker != "" {
		return fmt.Errorf("the registry holds no usable model; a version's directory counts once it has the file %s", f.marker)
	}
	return errors.New("the registry holds no usable model")
}

// visit brings a candidate's entry up to date. Unless its needs are empty or covered, it then has a model.
func (r *registry) visit(ctx context.Context, c candidate, covered map[string]bool) *entry {
	e := r.entries[c.path]
	if e == nil || e.needs != "" && e.model == nil && !covered[e.needs] {
		e = &entry{}
	}
	v, err := r.finder.resolve(ctx, c)
	switch {
	case err != nil:
	case v.model.path == "":
		return &entry{}
	case v.stamp() != e.stamp:
		err = r.load(ctx, c, v, e)
	}
	if err != nil && ctx.Err() == nil {
		r.warnOnce(&e.trouble, "cannot load a model", fmt.Errorf("%s: %w", c.name, err))
	}
	return e
}

// load leaves the entry's model in place if the files are bad. Files that could not be read are tried again.
func (r *registry) load(ctx context.Context, c candidate, v version, e *entry) error {
	files, err := r.finder.readVersion(ctx, c, v)
	if errors.Is(err, errChanging) {
		return nil // The next poll reads them again.
	}
	if err != nil {
		return err
	}
	e.stamp = v.stamp()
	parsed, features, err := files.parse()
	if err != nil {
		return err
	}
	e.model = &model{name: c.name, written: v.model.Modified, trees: parsed, binder: binder{features: features, numeric: true}}
	e.needs, e.trouble = needsOf(features), ""
	return nil
}

// needsOf is equal for models that the same schemas satisfy.
func needsOf(features []feature) string {
	needs := make([]string, len(features))
	for i, f := range features {
		needs[i] = fmt.Sprintf("%q %t %t", f.text, f.categories != nil, f.underscored)
		for _, typ := range []record.Type{record.Int64, record.Float, record.Bool, record.Timestamp} {
			_, err := codesOf(f.categories, typ)
			needs[i] += fmt.Sprint(" ", err == nil)
		}
	}
	slices.Sort(needs)
	return strings.Join(needs, " ")
}

func (r *registry) warnOnce(last *string, message string, err error) {
	if *last != err.Error() {
		*last = err.Error()
		r.log.Warn(message, "error", err)
	}
}
