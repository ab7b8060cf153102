package elasticsearch

import "time"

const (
	BulkDocuments   = bulkDocuments
	OverloadRetries = overloadRetries
	PageSize        = pageSize
)

// Hurry shortens the pauses after a 429, and the wait for replicas.
func (s *Store) Hurry() { s.firstPause, s.replicaPolls = time.Microsecond, 3 }
