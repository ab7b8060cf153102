package stores

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"feeder/internal/fault"
	"feeder/internal/spec"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/rediskey"
	"feeder/internal/store/redis/redisrights"
)

// TryRights fails if the user of some Redis lacks a right that p's runs need. The warnings say what those runs must do without.
func (s *Stores) TryRights(ctx context.Context, p spec.Pipeline) (warnings []string, _ error) {
	clients, err := s.redisOf(ctx, p)
	if err != nil {
		return nil, err
	}
	var failures []error
	for _, name := range slices.Sorted(maps.Keys(clients)) {
		found, err := s.tryRights(ctx, p, name, clients[name])
		if err != nil {
			failures = append(failures, fmt.Errorf("connection %s: %w", name, err))
		}
		for _, warning := range found {
			warnings = append(warnings, "connection "+name+": "+warning)
		}
	}
	return warnings, errors.Join(failures...)
}

func (s *Stores) tryRights(ctx context.Context, p spec.Pipeline, connection string, client redisclient.Client) ([]string, error) {
	pattern := rediskey.Join(s.cfg.Site) + ":*"
	var lack redisrights.Lack
	for _, key := range s.sampleKeys(p, connection) {
		found, err := redisrights.Try(ctx, client, key)
		if err != nil {
			return nil, err
		}
		// A command is allowed or not whatever the key.
		lack.Commands, lack.Key = found.Commands, lack.Key || found.Key
	}
	if lack.Any() {
		return nil, fault.Config.Errorf("the Redis user lacks rights that a run needs; add to its ACL: %s", grant(lack, "~"+pattern))
	}
	unverified, err := redisclient.Unverified(ctx, client)
	if err != nil {
		return nil, err
	}
	var warnings []string
	for _, check := range unverified {
		warnings = append(warnings, "INFO is refused or cut short, so Feeder cannot verify "+check+" (see: docs/reference/redis.md)")
	}
	if p.Kind != spec.Rules || connection != p.Target.Connection {
		return warnings, nil
	}
	lack, err = redisrights.TryNotices(ctx, client, s.taggedKey("rules", p.Target.Name))
	if lack.Any() {
		const polling = "readers find a change of rules only when they next poll; to tell them at once, add to the user's ACL: "
		warnings = append(warnings, polling+grant(lack, "&"+pattern))
	}
	return warnings, err
}

// sampleKeys names a key beside each group of those that p has on a connection.
func (s *Stores) sampleKeys(p spec.Pipeline, connection string) []string {
	var keys []string
	if connection == s.cfg.Ledger {
		keys = append(keys, s.taggedKey("ledger", p.Name), s.taggedKey("monitor", "workers"))
	}
	switch {
	case p.Kind == spec.Rules && connection == p.Target.Connection:
		keys = append(keys, s.taggedKey("rules", p.Target.Name))
	case connection == p.Target.Connection, connection == p.Target.Catalog:
		keys = append(keys, rediskey.Join(s.cfg.Site, string(p.Kind), p.Target.Name, "rights"))
	}
	return keys
}

func (s *Stores) taggedKey(group, name string) string {
	return rediskey.Join(s.cfg.Site, group) + ":{" + url.QueryEscape(name) + "}:rights"
}

// grant returns the ACL rules that make up for a lack.
func grant(lack redisrights.Lack, pattern string) string {
	var rules []string
	if lack.Key {
		rules = append(rules, pattern)
	}
	for _, command := range lack.Commands {
		rules = append(rules, "+"+command)
	}
	return strings.Join(rules, " ")
}
