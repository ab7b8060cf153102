package config

import (
	"maps"

	"feeder/internal/fault"
	"feeder/internal/spec"
)

// Credentials is the part of a database or HTTP source that a run does not record.
type Credentials struct {
	// URL is as written, with its user, password and query.
	URL     Secret
	Headers map[string]Secret
}

// Credentials returns what this config has for p's source, and nothing for a file source. It fails
// for a run that was recorded under another URL: credentials never go to another host.
func (c *Config) Credentials(p spec.Pipeline) (Credentials, error) {
	recorded := p.Source.Place()
	if recorded == "" || p.Source.Type() == spec.FileSource {
		return Credentials{}, nil
	}
	if own := c.named(p.Name); own != nil {
		if err := own.credentialsUnset.err(); err != nil {
			return Credentials{}, err
		}
		if own.spec.Source.Place() == recorded {
			return Credentials{URL: own.credentials.URL, Headers: maps.Clone(own.credentials.Headers)}, nil
		}
	}
	return Credentials{}, fault.Config.Errorf(
		"%s no longer has a pipeline %s that reads %s, so this run has no credentials for it (start a new run, or restore the source)",
		c.Path, p.Name, recorded)
}
