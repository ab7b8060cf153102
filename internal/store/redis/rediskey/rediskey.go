// Package rediskey names Redis keys so that no two sites, pipelines or stores can collide.
package rediskey

import (
	"net/url"
	"strings"
)

// Join returns "feeder:" and the parts, joined by colons. Each part is percent-escaped,
// so it can hold no colon, no brace that would choose a cluster slot, and no glob.
func Join(parts ...string) string {
	escaped := []string{"feeder"}
	for _, part := range parts {
		escaped = append(escaped, url.QueryEscape(part))
	}
	return strings.Join(escaped, ":")
}
