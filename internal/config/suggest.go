package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// closest returns the option that word is probably a slip for, or "".
func closest(word string, options []string) string {
	word = strings.ToLower(word)
	best, least := "", max(1, min(3, (len(word)+1)/3))+1
	for _, option := range options {
		if d := levenshtein.ComputeDistance(word, strings.ToLower(option)); d < least {
			best, least = option, d
		}
	}
	if best != "" {
		return best
	}
	// Swapped letters count as two edits, which is too many for a short word.
	letters := slices.Sorted(slices.Values([]byte(word)))
	for _, option := range options {
		if slices.Equal(letters, slices.Sorted(slices.Values([]byte(option)))) {
			return option
		}
	}
	return ""
}

func didYouMean(option string) string { return fmt.Sprintf("did you mean %q?", option) }

// suggest names the closest option, or else all of them.
func suggest(word string, options []string) string {
	if best := closest(word, options); best != "" {
		return didYouMean(best)
	}
	return "use one of " + strings.Join(options, ", ")
}

// synonyms maps the words of other tools to Feeder's.
var synonyms = map[string]string{
	"path": "file", "delimiter": "separator", "sep": "separator", "charset": "encoding",
	"timezone": "zone", "time_zone": "zone", "tz": "zone", "cron": "schedule", "type": "kind",
	"primary_key": "key", "schema": "columns", "checks": "validate", "validation": "validate",
	"timeout": "attempt", "retries": "attempts", "sink": "target", "destination": "target",
	"host": "address", "port": "address", "user": "username", "database": "db", "ssl": "tls",
	"db": "database", "dsn": "database", "sql": "query", "url": "http", "pagination": "paging", "lookback": "overlap",
	"token": "api_key", "uri": "address", "db_name": "database", "embedding": "vector", "dim": "dimension", "dims": "dimension",
	"metric_type": "metric", "distance": "metric", "similarity": "metric", "index_type": "type", "ef_search": "ef", "efSearch": "ef",
	"recall": "min_recall", "group": "group_by", "top_n": "top", "top_k": "top", "limit": "top",
	"topic": "kafka", "brokers": "address", "bootstrap_servers": "address", "bootstrap.servers": "address", "sasl_mechanism": "mechanism",
	"registry": "schema_registry", "schema_registry_url": "schema_registry", "address": "url", "api_key": "token", "as_of": "watermark",
	"timestamp": "time", "event_time": "time", "event_id": "id", "ttl": "expire", "interval": "every",
}

// nested lists the keys that people write one level too far out, by the key that they belong under.
var nested = map[string][]string{
	"connections": {"temporal", "redis", "elasticsearch", "milvus", "kafka"},
	"source":      {"file", "format", "marker", "separator", "encoding", "database", "table", "query", "page_size", "http", "headers", "items", "paging", "since", "watermark", "rate_limit", "as_of", "envelope", "kafka"},
	"paging":      {"token", "param", "next", "offset", "limit", "size"},
	"cursor":      {"overlap", "nulls"},
	"reconcile":   {"repair", "every", "spacing"},
	"target":      {"name", "connection", "catalog"},
	"covers":      {"partition", "through", "period", "lag"},
	"keep":        {"versions", "dead_letters", "retention"},
	"confirm":     {"url"},
	"validate":    {"row_count", "invalid_rows", "duplicate_keys", "max_lost", "max_changed", "null_rate", "range", "drift", "norm_drift", "min_recall"},
	"vector":      {"metric", "dimension", "space"},
	"space":       {"model", "preprocessing", "compatible"},
	"index":       {"m", "M", "ef_construction", "efConstruction", "ef", "nlist", "nprobe"},
	"emergency":   {"priority"},
	"row_count":   {"min", "max_drop", "max_growth"},
	"budget":      {"fetch", "load", "publish", "retire"},
	"tls":         {"ca", "cert", "server_name"},
	"sentinel":    {"master"},
	"realtime":    {"time", "arrival", "sum", "latest", "recent", "expire", "late", "bucket", "horizon", "on_gap", "kafka"},
	"changes":     {"kafka", "envelope"},
	"serving":     {"publish_token", "admin_token", "page_key", "scenes", "peers", "pumpkin"},
	"scenes":      {"recall", "rank", "shares", "diversity"},
	"rank":        {"linear", "model"},
	"limits":      {"requests", "store_calls", "store_rate"},
	"peers":       {"blender", "candidates", "ranker"},
	"pumpkin":     {"fixed", "picks"},
}

// unknownKey returns a hint for a key of v that is not among names, and the name that it stands in for, if any.
func (v value) unknownKey(child value, names []string) (hint, meant string) {
	for _, name := range names {
		if slices.Contains(nested[name], child.key) {
			return fmt.Sprintf("it belongs under %q: indent it there", name), name
		}
	}
	if name := synonyms[child.key]; slices.Contains(names, name) {
		return didYouMean(name), name
	}
	if name := closest(child.key, names); name != "" {
		return didYouMean(name), name
	}
	if hint := v.outdent(child.key); hint != "" {
		return hint, ""
	}
	if child.n.index("kind") >= 0 && child.n.index("source") >= 0 {
		return `a pipeline belongs directly under "pipelines": check its indent`, ""
	}
	return suggest(child.key, names), ""
}

// outdent returns a hint if key belongs to a mapping that encloses v.
func (v value) outdent(key string) string {
	for _, s := range v.outer {
		switch {
		case s.keys[key] == nil:
		case s.path == "":
			return "it belongs at the top level: remove its indent"
		default:
			return "it belongs directly under " + s.path + ": indent it less"
		}
	}
	return ""
}
