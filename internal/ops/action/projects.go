package action

import (
	"context"
	"path/filepath"

	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/site/servers"
	"feeder/internal/spec"
	"feeder/internal/store/redis/ledger"
)

// projects tells this project from others that have the same site and ledger. The ledger remembers, for each
// machine, the config that last worked on a pipeline. That config has a claim for as long as it is there and still
// has the pipeline. So a project that has moved, or that also runs on other machines, meets no claim.
type projects struct {
	Site
	// unreachable is set once the ledger has failed, after which nothing is known and nothing is recorded.
	unreachable bool
}

func (ps *projects) ifReachable(ctx context.Context, pipeline string, do func(context.Context, *ledger.Ledger) error) {
	if !ps.unreachable {
		ps.unreachable = ps.withLedger(ctx, pipeline, do) != nil
	}
}

// claimant returns the config in another folder that has a claim on a pipeline, and its pipeline, or nil.
func (ps *projects) claimant(ctx context.Context, pipeline string) (*config.Config, spec.Pipeline) {
	var path string
	ps.ifReachable(ctx, pipeline, func(ctx context.Context, l *ledger.Ledger) (err error) {
		path, err = l.Project(ctx, servers.Host())
		return err
	})
	if path == "" || folderOf(path) == folderOf(ps.Config.Path) {
		return nil, spec.Pipeline{}
	}
	other, err := config.Load(path)
	if err != nil || other.Site != ps.Config.Site {
		return nil, spec.Pipeline{}
	}
	theirs, err := other.Given(pipeline)
	if err != nil || other.Address(theirs, spec.LedgerRole) != ps.Config.Address(theirs, spec.LedgerRole) {
		return nil, spec.Pipeline{}
	}
	return other, theirs
}

// check refuses a pipeline that another project fills from other data. A second checkout that reads the same data passes.
func (ps *projects) check(ctx context.Context, pipeline string) error {
	other, theirs := ps.claimant(ctx, pipeline)
	ours, err := ps.Config.Given(pipeline)
	if other == nil || err != nil {
		return err
	}
	a, b := ours.Source, theirs.Source
	if a.Place() == b.Place() && a.Database == b.Database {
		return nil
	}
	return fault.Config.Errorf("%s has a pipeline %s in site %s too, which reads other data, and the two would overwrite each other. "+
		"Give this project a name of its own under `site:`. If it is meant to replace the other, add --take-over",
		other.Path, pipeline, ps.Config.Site)
}

// guard checks the pipelines that are to be applied, and returns what names the project of any other.
func (ps *projects) guard(ctx context.Context, pipelines []spec.Pipeline) (projectOf func(pipeline string) string, _ error) {
	for _, p := range pipelines {
		if err := ps.check(ctx, p.Name); err != nil {
			return nil, err
		}
	}
	return func(pipeline string) string {
		if other, _ := ps.claimant(ctx, pipeline); other != nil {
			return other.Path
		}
		return ""
	}, nil
}

// applied records that this project has given Temporal a pipeline.
func (ps *projects) applied(ctx context.Context, pipeline string) {
	ps.claim(ctx, pipeline)
	ps.ifReachable(ctx, pipeline, func(ctx context.Context, l *ledger.Ledger) error { return l.SaveApplied(ctx) })
}

// claim records that this project works on a pipeline.
func (ps *projects) claim(ctx context.Context, pipeline string) {
	ps.ifReachable(ctx, pipeline, func(ctx context.Context, l *ledger.Ledger) error {
		path, err := filepath.Abs(ps.Config.Path)
		if err != nil {
			return err
		}
		return l.SaveProject(ctx, servers.Host(), path)
	})
}

// folderOf returns the folder of a file, whatever links lead to it.
func folderOf(path string) string {
	folder, _ := filepath.Abs(filepath.Dir(path)) // loading the config has done the same
	if resolved, err := filepath.EvalSymlinks(folder); err == nil {
		return resolved
	}
	return folder
}
