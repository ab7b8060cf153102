package servers

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"feeder/internal/spec"
)

// OtherServer says which server of a pipeline that a worker has reported is known not to be this config's, or returns "".
func (s Site) OtherServer(ctx context.Context, ours, theirs spec.Pipeline) string {
	own, identified := s.Addresses(ours), false
	for i := range own {
		j := slices.IndexFunc(theirs.Servers, func(other spec.Server) bool { return other.Role == own[i].Role })
		// The worker's report has come through the ledger, so whatever has the ledger's address on both sides is one server.
		if j < 0 || own[i].Address == own[0].Address && theirs.Servers[j].Address == theirs.Servers[0].Address {
			continue
		}
		other := theirs.Servers[j]
		if plain := own[i].Address == other.Address && own[i].From == other.From; !plain && !identified {
			own, identified = s.Identify(ctx, ours), true
		}
		if Differ(own[i], other) {
			return fmt.Sprintf("the %s is %s here, and another server there, %s", other.Role, own[i].Address, other.Address)
		}
	}
	return ""
}

// Compare compares a pipeline on the given machine with one that a worker has reported. Each machine may have its own folder for it.
func Compare(ours spec.Pipeline, host string, theirs spec.Pipeline) spec.Differences {
	if host != HostOf(theirs) {
		theirs = movedTo(theirs, ours)
	}
	return spec.Compare(ours, theirs)
}

// HostOf returns the machine on which a pipeline's servers were named.
func HostOf(p spec.Pipeline) string {
	if len(p.Servers) == 0 {
		return ""
	}
	return p.Servers[0].From
}

// compareWritten returns the differences that matter to a run, whatever the folders of the two configs.
func compareWritten(ours, theirs spec.Pipeline) spec.Differences {
	return spec.Compare(untimed(ours), untimed(movedTo(theirs, ours)))
}

// untimed leaves out what only says when a run is to start.
func untimed(p spec.Pipeline) spec.Pipeline {
	p.Schedule, p.Realtime.Schedule, p.Sync.Reconcile = spec.Schedule{}, spec.Schedule{}, spec.Reconcile{}
	p.Rules.Every = 0
	return p
}

// movedTo gives p those paths of another pipeline that are the same from each config's folder.
func movedTo(p, like spec.Pipeline) spec.Pipeline {
	p.Source.File = movedFile(p.Source, like.Source)
	p.Realtime.Source.File = movedFile(p.Realtime.Source, like.Realtime.Source)
	return p
}

func movedFile(source, like spec.Source) string {
	relative, err := filepath.Rel(source.Root, source.File)
	if err == nil && like.File != "" && filepath.Join(like.Root, relative) == like.File {
		return like.File
	}
	return source.File
}
