package ruleconsumer

import (
	"context"
	"errors"
	"slices"
	"time"

	"feeder/internal/kafka/consumer"
	"feeder/internal/kind/rule"
)

const (
	// checkEvery is how often the store is compared with the topic's end. It adds to the rules' age.
	checkEvery   = 500 * time.Millisecond
	checkTimeout = 5 * time.Second
	// maxHeads bounds the ends that are remembered through a long backlog.
	maxHeads = 256
)

// Check records in the store that it has all of the topic, if it has.
func (f *Feed) Check(ctx context.Context) error {
	_, err := (&checker{Feed: f}).check(ctx)
	return err
}

// keepChecking runs until ctx ends. Its failures need no alert of their own: the rules grow old, and the bridge fails too.
func (f *Feed) keepChecking(ctx context.Context, relay Relay) {
	c := checker{Feed: f}
	for reconciled := int64(0); ctx.Err() == nil; consumer.Pause(ctx, checkEvery) {
		attempt, cancel := context.WithTimeout(ctx, checkTimeout)
		progress, _ := c.check(attempt)
		// The topic cannot bring back what a snapshot had written.
		lost := progress != nil && progress.Reconciled < reconciled
		if progress != nil && (!lost || relay.Gap(attempt) == nil) {
			reconciled = progress.Reconciled
		}
		cancel()
	}
}

// checker finds the latest time up to which the store has all of the topic.
type checker struct {
	*Feed
	// heads are the topic's ends that the store had not reached, oldest first. On a busy topic it never has the newest.
	heads []rule.Head
}

// check returns the store's progress if Redis answers, even if Kafka does not.
func (c *checker) check(ctx context.Context) (*rule.Progress, error) {
	progress, err := c.store.Progress(ctx)
	if err != nil {
		return nil, err
	}
	askErr := c.ask(ctx, progress)
	if len(c.heads) == 0 {
		return &progress, askErr
	}
	reached := 0
	for reached < len(c.heads) && hasReached(progress, c.heads[reached]) {
		reached++
	}
	// A message's dead letter is filed before its offset is stored, so this finds those of the heads that were reached.
	letters, err := c.ledger.CountStreamLetters(ctx)
	if err != nil {
		return &progress, errors.Join(askErr, err)
	}
	// The store compares again, so it is safe to offer a head that it had not reached a moment ago.
	head := c.heads[max(reached-1, 0)]
	head.SetAside = letters > 0
	err = c.store.CatchUp(ctx, head)
	if err == nil {
		c.heads = slices.Delete(c.heads, 0, reached)
	}
	return &progress, errors.Join(askErr, err)
}

// ask adds the topic's present end to the heads.
func (c *checker) ask(ctx context.Context, progress rule.Progress) error {
	found, err := c.topic.Client.Head(ctx, c.topic.Name)
	if err != nil {
		return err
	}
	c.topicID.Store(&found.TopicID)
	c.heads = slices.DeleteFunc(c.heads, func(old rule.Head) bool { return old.TopicID != found.TopicID })
	head := rule.Head{Topic: c.topic.Name, TopicID: found.TopicID, Ends: map[string]int64{}, At: progress.Now}
	for partition, end := range found.Ends {
		part := c.topic.Part(partition)
		if at := progress.Parts[part]; at.Next > end || !at.Of(found.TopicID) {
			c.heads = nil // the offsets are of a topic that has been deleted
			return nil
		}
		head.Ends[part] = end
	}
	if len(c.heads) == maxHeads {
		for i := range maxHeads / 2 {
			c.heads[i] = c.heads[2*i]
		}
		c.heads = c.heads[:maxHeads/2]
	}
	c.heads = append(c.heads, head)
	return nil
}

func hasReached(progress rule.Progress, head rule.Head) bool {
	for part, end := range head.Ends {
		if at := progress.Parts[part]; end > 0 && (at.Next < end || !at.Of(head.TopicID)) {
			return false
		}
	}
	return true
}
