package tagstore

import "time"

const (
	BulkDocuments   = bulkDocuments
	OverloadRetries = overloadRetries
	PageSize        = pageSize
	ProbeKey        = probeKey
)

// Hurry shortens the pauses after a 429.
func (s *Store) Hurry() { s.firstPause = time.Microsecond }
