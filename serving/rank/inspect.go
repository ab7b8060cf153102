package rank

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"feeder/internal/blob/resolve"
	"feeder/internal/config"
	"feeder/internal/spec"
)

// Entity says whose features a column is of. It is also the prefix of a feature's name.
type Entity string

// The entities.
const (
	OfUser Entity = "user"
	OfItem Entity = "item"
)

// Inspector finds out what rankers read, for a process that does not rank. It keeps no
// model, and reads a file again only when it has changed. The zero value is ready for concurrent use.
type Inspector struct {
	mu sync.Mutex
	// registries has, for each scene, its versions by their stamps.
	registries map[string]map[string]inspected
}

// inspected is a version's features, or else what is wrong with its files.
type inspected struct {
	features []feature
	err      error
}

// Needs is what a scene's ranker reads.
type Needs struct {
	// Hidden says that some or all of the registry cannot be seen from this machine.
	Hidden bool
	// ways has a formula or a prediction server, or each working model, newest first.
	ways []way
	// broken says why a registry has no working model.
	broken error
}

type way struct {
	name     string
	features []feature
	numeric  bool
}

// Inspect returns nil for a scene that has no ranker. It never calls a prediction server.
func (i *Inspector) Inspect(ctx context.Context, cfg *config.Config, scene spec.Scene) *Needs {
	switch rank := scene.Rank; {
	case rank.Linear != nil:
		return needsOfNames("formula", slices.Sorted(maps.Keys(rank.Linear)), true)
	case rank.URL != "" || rank.Features != nil:
		return needsOfNames("prediction server", rank.Features, false)
	case rank.Model.File != "":
		return i.inspectRegistry(ctx, cfg, scene)
	default:
		return nil
	}
}

func needsOfNames(ranker string, names []string, numeric bool) *Needs {
	features, err := parseFeatures(names)
	if err != nil {
		return &Needs{broken: err}
	}
	return &Needs{ways: []way{{ranker, features, numeric}}}
}

func (i *Inspector) inspectRegistry(ctx context.Context, cfg *config.Config, scene spec.Scene) *Needs {
	source := scene.Rank.Model
	store, err := resolve.Store(cfg, source.File, source.Connection)
	if err != nil {
		return &Needs{Hidden: true}
	}
	f, err := newFinder(store, source)
	if err != nil {
		return &Needs{broken: err}
	}
	candidates, err := f.candidates(ctx)
	if err != nil {
		return &Needs{Hidden: true}
	}

	i.mu.Lock()
	defer i.mu.Unlock()
	if i.registries == nil {
		i.registries = map[string]map[string]inspected{}
	}
	needs, seen := f.inspect(ctx, candidates, i.registries[scene.Name])
	i.registries[scene.Name] = seen
	if len(needs.ways) > 0 || needs.broken != nil {
		return needs
	}
	// A path that is absent or empty here may be a volume that only serving mounts. An object store is the same from everywhere.
	needs.Hidden = needs.Hidden || !source.InS3() && !f.anyExists(ctx, candidates)
	needs.broken = f.errEmpty()
	return needs
}

// inspect chooses versions as a registry does. It takes from known those that have not changed.
func (f finder) inspect(ctx context.Context, candidates []candidate, known map[string]inspected) (_ *Needs, seen map[string]inspected) {
	needs, seen := &Needs{}, map[string]inspected{}
	covered, working := map[string]bool{}, 0
	for _, c := range candidates {
		if len(needs.ways) == maxLoaded || working == maxVersions {
			break
		}
		v, err := f.resolve(ctx, c)
		if err == nil && v.model.path == "" {
			continue
		}
		var found inspected
		if err == nil {
			found, err = f.inspectVersion(ctx, c, v, known)
		}
		_, unusable := errors.AsType[layoutError](err)
		switch {
		case unusable:
			found.err = err
		case err != nil:
			needs.Hidden = true
			continue
		default:
			seen[v.stamp()] = found
		}
		if found.err != nil {
			unread := fmt.Errorf("the registry holds no usable model; the newest, %s, cannot be read: %w", c.name, found.err)
			needs.broken = cmp.Or(needs.broken, unread)
			continue
		}
		working++
		if key := needsOf(found.features); !covered[key] {
			covered[key] = true
			needs.ways = append(needs.ways, way{"model " + c.name, found.features, true})
		}
	}
	return needs, seen
}

func (f finder) inspectVersion(ctx context.Context, c candidate, v version, known map[string]inspected) (inspected, error) {
	if found, ok := known[v.stamp()]; ok {
		return found, nil
	}
	files, err := f.readVersion(ctx, c, v)
	if err != nil {
		return inspected{}, err
	}
	var found inspected
	_, found.features, found.err = files.parse()
	return found, nil
}

func (f finder) anyExists(ctx context.Context, candidates []candidate) bool {
	return slices.ContainsFunc(candidates, func(c candidate) bool {
		found, err := f.stat(ctx, c.path)
		return err == nil && found.path != ""
	})
}

// Readers names the formula, the prediction server or the models that read a column.
func (n *Needs) Readers(of Entity, column string) (names []string) {
	reads := func(f feature) bool {
		return slices.ContainsFunc(f.operands, func(operand string) bool { return f.names(operand, of, column) })
	}
	for _, w := range n.ways {
		if slices.ContainsFunc(w.features, reads) {
			names = append(names, w.name)
		}
	}
	return names
}

// Check returns why the ranker would refuse in, which needs no rows, and whose features that is about.
// It returns no error while a hidden model might fit.
func (n *Needs) Check(in *Input) (about []Entity, err error) {
	if n.Hidden {
		return nil, nil
	}
	if len(n.ways) == 0 {
		return nil, n.broken
	}
	for _, w := range slices.Backward(n.ways) {
		b := binder{features: w.features, numeric: w.numeric}
		if _, err = b.bind(in); err == nil {
			return nil, nil
		}
	}
	if unfit, ok := errors.AsType[featureError](err); ok {
		about = unfit.feature.entities()
	}
	return about, fmt.Errorf("its %s needs %w", n.ways[0].name, err)
}

// entities returns those whose columns a feature may read.
func (f feature) entities() []Entity {
	switch prefix, _, _ := strings.Cut(f.operands[0], "."); {
	case f.cross == "" && prefix == "recall":
		return nil
	case f.cross == "" && (Entity(prefix) == OfUser || Entity(prefix) == OfItem):
		return []Entity{Entity(prefix)}
	default:
		return []Entity{OfUser, OfItem}
	}
}
