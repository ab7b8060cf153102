package intake

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"feeder/internal/blob/s3"
	"feeder/internal/config"
	"feeder/internal/spec"
)

// aboutTheCaller matches the names of parameters and headers that say who asks, and not what for.
var aboutTheCaller = regexp.MustCompile(`(?i)pass|pwd|secret|token|auth(?:$|[^o]|ori[sz])|credential|cookie|session|signature|bearer|jwt|` +
	`(?:^|[^a-z]|api|app|access|subscription)key$|^(?:sig|code|user|user-agent|application_name)$|^(?:ssl|tls|x-amz-)`)

// Address returns a hash of what chooses a source's data and is not in its spec: an object store's endpoint, or a URL's
// query and the headers. Credentials do not count. It has 16 bits: enough to notice a change, and too few to confirm a guess at a secret.
func Address(cfg *config.Config, p spec.Pipeline) (string, error) {
	var parts []string
	if p.Source.InS3() {
		store, err := cfg.S3(p.Source)
		if err != nil {
			return "", err
		}
		parts = append(parts, s3.Endpoint(store))
	}
	secrets, err := cfg.Credentials(p)
	if err != nil {
		return "", err
	}
	_, query, _ := strings.Cut(secrets.URL.Reveal(), "?")
	for parameter := range strings.SplitSeq(query, "&") {
		name, _, _ := strings.Cut(parameter, "=")
		if unescaped, err := url.QueryUnescape(name); err == nil {
			name = unescaped
		}
		if name != "" && !aboutTheCaller.MatchString(name) {
			parts = append(parts, parameter)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(secrets.Headers)) {
		if !aboutTheCaller.MatchString(name) {
			parts = append(parts, strings.ToLower(name)+": "+secrets.Headers[name].Reveal())
		}
	}
	return fmt.Sprintf("%04x", uint16(xxh3.HashString(strings.Join(parts, "\n")))), nil
}
