package servers

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"feeder/internal/spec"
	"feeder/internal/store/redis/redisclient"
)

const askTimeout = 3 * time.Second

// blank is the id of a server that is known by the pipeline's versions, and has none.
const blank = "no versions"

// ids asks the store in one of p's roles who it is, and writes nothing. Other servers have no ids.
func (s Site) ids(ctx context.Context, p spec.Pipeline, role spec.Role) ([]string, error) {
	connection := s.Config.Connection(p, role)
	switch isTarget := role == spec.TargetRole; {
	case !role.IsStore():
		return nil, nil
	case isTarget && p.Kind == spec.Tags:
		return s.elasticsearchIDs(ctx, connection)
	case isTarget && p.Kind == spec.Vectors:
		return s.collectionIDs(ctx, p)
	case isTarget && s.Config.IsFeatureServer(connection):
		return s.featureServerIDs(ctx, p)
	default:
		return s.redisIDs(ctx, connection)
	}
}

func (s Site) knownByVersions(p spec.Pipeline, role spec.Role) bool {
	return role == spec.TargetRole && (p.Kind == spec.Vectors || s.Config.IsFeatureServer(p.Target.Connection))
}

// idsLasted reports whether the store in one of p's roles is known to have had its ids since the given time.
func (s Site) idsLasted(ctx context.Context, p spec.Pipeline, role spec.Role, since time.Time) bool {
	switch {
	case !role.IsStore() || s.knownByVersions(p, role):
		return false
	case role == spec.TargetRole && p.Kind == spec.Tags:
		return true
	}
	client, err := s.Stores.Pool().Redis(ctx, s.Config.Connection(p, role))
	if err != nil {
		return false
	}
	var changed atomic.Bool
	err = client.EachMaster(ctx, func(ctx context.Context, master redisclient.Client) error {
		server, err := redisclient.Info(ctx, master, "Server")
		if err != nil {
			return err
		}
		replication, err := redisclient.Info(ctx, master, "Replication")
		uptime, _ := time.ParseDuration(server["uptime_in_seconds"] + "s") // one that is not told proves nothing
		if promoted := replication["second_repl_offset"] != "-1"; promoted || uptime < time.Since(since) {
			changed.Store(true)
		}
		return err
	})
	return err == nil && !changed.Load()
}

// redisIDs goes by the masters' processes. Anything in their data would be the same in a copy.
func (s Site) redisIDs(ctx context.Context, connection string) ([]string, error) {
	settings, err := s.Config.Redis(connection)
	if err != nil {
		return nil, err
	}
	client, err := s.Stores.Pool().Redis(ctx, connection)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	var (
		mu  sync.Mutex
		ids []string
	)
	err = client.EachMaster(ctx, func(ctx context.Context, master redisclient.Client) error {
		info, err := redisclient.Info(ctx, master, "Server")
		if id := info["run_id"]; id != "" {
			mu.Lock()
			defer mu.Unlock()
			ids = append(ids, fmt.Sprintf("%.16s/%d", id, settings.DB))
		}
		return err
	})
	slices.Sort(ids)
	return ids, err
}

func (s Site) elasticsearchIDs(ctx context.Context, connection string) ([]string, error) {
	transport, err := s.Stores.Pool().Elasticsearch(ctx, connection)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	response, err := esapi.ClusterStateRequest{Metric: []string{"version"}, Local: new(true)}.Do(ctx, transport)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var info struct {
		Cluster string `json:"cluster_uuid"`
	}
	// A node that has not joined its cluster says _na_.
	if err := json.NewDecoder(response.Body).Decode(&info); err != nil || info.Cluster == "" || info.Cluster == "_na_" {
		return nil, fmt.Errorf("GET /_cluster/state/version gave %s and no cluster_uuid", response.Status())
	}
	return []string{info.Cluster}, nil
}

// collectionIDs goes by the pipeline's collections, whose names are unique, since a vector database need not tell an id of its own.
func (s Site) collectionIDs(ctx context.Context, p spec.Pipeline) ([]string, error) {
	db, err := s.Stores.VectorDatabase(ctx, p.Target)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	versions, err := db.Versions(ctx)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, version := range versions {
		names = append(names, db.CollectionName(version))
	}
	return orBlank(names), nil
}

func (s Site) featureServerIDs(ctx context.Context, p spec.Pipeline) ([]string, error) {
	h, err := s.Stores.Target(ctx, p)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	c, err := h.Versions.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, v := range c.Versions {
		ids = append(ids, v.ID)
	}
	return orBlank(ids), nil
}

func orBlank(ids []string) []string {
	if len(ids) == 0 {
		return []string{blank}
	}
	slices.Sort(ids)
	return ids
}

// StillBlank reports whether p's target is known by its versions, and has none.
// After a run has published, that means that it did so on another server.
func (s Site) StillBlank(ctx context.Context, p spec.Pipeline) bool {
	ids, _ := s.ids(ctx, p, spec.TargetRole) // a server that does not answer proves nothing
	return slices.Contains(ids, blank)
}
