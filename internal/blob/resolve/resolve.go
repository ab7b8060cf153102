// Package resolve opens the object store that a URL names. A new store is one more case in Store.
package resolve

import (
	"feeder/internal/blob"
	"feeder/internal/blob/s3"
	"feeder/internal/config"
	"feeder/internal/fault"
	"feeder/internal/spec"
)

// Store returns the store that holds a URL or a local path. The connection may be empty, and the config nil. It makes no call.
func Store(cfg *config.Config, url, connection string) (blob.Store, error) {
	switch blob.Scheme(url) {
	case "":
		return blob.Local{}, nil
	case spec.S3Scheme:
		settings, err := cfg.S3(spec.Source{File: url, Connection: connection})
		if err != nil {
			return nil, err
		}
		return s3.Open(settings)
	default:
		return nil, fault.Config.Errorf("`file:` takes a local path or an s3:// URL")
	}
}
