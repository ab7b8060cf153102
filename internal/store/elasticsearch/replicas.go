package elasticsearch

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

const (
	firstReplicaPoll = 20 * time.Millisecond
	// replicaPolls makes about ten seconds of pauses. A longer wait belongs to the caller's budget.
	replicaPolls = 20
)

// A view is an index or an alias, as one search is to see it.
type view struct {
	name string
	// trailing says that the index uses OpenSearch's segment replication. A refresh then reaches
	// the replicas only later, so the view is of the primaries.
	trailing bool
}

func (v view) preference() string {
	if v.trailing {
		return "_primary" // Elasticsearch has no such preference
	}
	return ""
}

// viewOf returns the view in which a search finds every write that came before the last refresh.
func (s *Store) viewOf(ctx context.Context, name string) (view, error) {
	var reply map[string]struct {
		Settings struct {
			Index struct{ Replication struct{ Type string } }
		}
	}
	err := s.call(ctx, esapi.IndicesGetRequest{Index: []string{name}, FilterPath: []string{"*.settings.index.replication.type"}}, &reply)
	v := view{name: name}
	for _, index := range reply {
		v.trailing = v.trailing || strings.EqualFold(index.Settings.Index.Replication.Type, "segment")
	}
	return v, err
}

// refreshed returns a view in which a search finds every earlier write.
func (s *Store) refreshed(ctx context.Context, name string) (view, error) {
	if err := s.refresh(ctx, name); err != nil {
		return view{}, err
	}
	return s.viewOf(ctx, name)
}

// shardCopy is a primary or a replica.
type shardCopy struct {
	Routing struct {
		Primary bool
		Node    string
	}
	Segments map[string]struct {
		Generation int64
		Search     bool
	}
}

// newest returns the generation of the newest segment that the copy searches, or -1. Every write makes a new segment.
func (c shardCopy) newest() int64 {
	newest := int64(-1)
	for _, segment := range c.Segments {
		if segment.Search {
			newest = max(newest, segment.Generation)
		}
	}
	return newest
}

// copies returns the copies that answer searches, by the number of their shard.
func (s *Store) copies(ctx context.Context, name string) (map[string][]shardCopy, error) {
	var reply struct {
		Shards  shards `json:"_shards"`
		Indices map[string]struct{ Shards map[string][]shardCopy }
	}
	if err := s.call(ctx, esapi.IndicesSegmentsRequest{Index: []string{name}}, &reply); err != nil {
		return nil, err
	}
	for _, index := range reply.Indices {
		if reply.Shards.Failed == 0 {
			return index.Shards, nil
		}
	}
	return nil, fmt.Errorf("list the segments: %w", reply.Shards.err())
}

// awaitReplicas waits until every replica searches all that its primary does now. Its errors are transient.
func (s *Store) awaitReplicas(ctx context.Context, v view) error {
	if !v.trailing {
		return nil
	}
	// The goal stays as it is first seen, so that a primary which goes on merging does not move it.
	goals := map[string]int64{}
	for polls, pause := 0, firstReplicaPoll; ; polls, pause = polls+1, min(pause*3/2, time.Second) {
		copies, err := s.copies(ctx, v.name)
		if err != nil {
			return err
		}
		if err = lagging(copies, goals); err == nil || polls == s.replicaPolls {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// lagging names a copy that is short of its shard's goal. A shard that has no goal yet takes it from its primary.
func lagging(copies map[string][]shardCopy, goals map[string]int64) (err error) {
	for shard, all := range copies {
		for _, c := range all {
			if _, known := goals[shard]; !known && c.Routing.Primary {
				goals[shard] = c.newest()
			}
		}
		goal, known := goals[shard]
		for _, c := range all {
			if !c.Routing.Primary && (!known || c.newest() < goal) {
				err = fmt.Errorf("the replica of shard %s on node %s has not caught up with its primary (see: GET _cat/segment_replication)",
					shard, c.Routing.Node)
			}
		}
	}
	return err
}
