package rule

import (
	"errors"
	"time"
)

// ErrUnclaimed says that a part has been claimed again, or that the store has lost the claim.
var ErrUnclaimed = errors.New("the claim on the partition is lost")

// Position is where a store stands in one part, which is named "topic/partition".
type Position struct {
	// Next is the offset of the first message that the store lacks.
	Next int64
	// Claim names the only consumer that can move Next.
	Claim string
	// TopicID is that of the topic which Next belongs to. It is empty if that is not known.
	TopicID string
}

// Of reports whether the position may belong to the topic with this id, and not to a deleted one of its name.
func (p Position) Of(topicID string) bool {
	return p.TopicID == "" || topicID == "" || p.TopicID == topicID
}

// Progress is how far a store has got, as of one moment.
type Progress struct {
	Parts map[string]Position
	// Now is by the store's clock.
	Now time.Time
	// Reconciled rises with each reconcile, so it falls only if the store loses one.
	Reconciled int64
	// Gap names the last gap in the topic, until a snapshot has made up for it.
	Gap string
}

// Head is how far a topic had been written at some time.
type Head struct {
	Topic, TopicID string
	// Ends has the offset after each part's last message.
	Ends map[string]int64
	// At is by the store's clock, from before Kafka was asked.
	At time.Time
	// SetAside says that a message is a dead letter. It may be a takedown, so the rules' age goes on from where it was.
	SetAside bool
}
