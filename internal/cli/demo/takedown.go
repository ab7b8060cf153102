package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"feeder/internal/kafka"
	"feeder/internal/site/stores"
	"feeder/serving/api"
)

const (
	awaitTimeout = 2 * time.Minute
	pause        = 20 * time.Millisecond
)

// follow starts the worker, and waits until the server has the rules that it pulls.
func (t *Tour) follow(ctx context.Context) {
	t.say("Now editorial rules. A worker pulls the CMS's full list, and follows its changes in Kafka.")
	t.withTopic(ctx, func(client *kafka.Client, topic string) error { return client.CreateTopic(ctx, topic, 1) })
	t.print("$ feeder worker &> worker.log &")
	t.do(func() error {
		working, err := t.launchFeeder(ctx, io.Discard, "worker")
		if err != nil {
			return err
		}
		return t.await(working, "the server has the rules", api.Request{}, func(page api.Response) bool { return page.RulesAge != nil })
	})
}

// takedown sends a block of a user's film through Kafka, and shows their page without it.
func (t *Tour) takedown(ctx context.Context, user, film string) {
	t.say("An editor takes down film %s, the first on user %s's page. The CMS sends this to the topic.", cell(film), user)
	request := api.Request{User: user, WhyNot: []string{film}}
	t.withTopic(ctx, func(client *kafka.Client, topic string) error {
		sent := time.Now()
		message := fmt.Sprintf(`{"id":"takedown","updated_at":%q,"action":"block","item":%q}`, sent.UTC().Format(time.RFC3339), film)
		t.print("%s", message)
		if err := client.Produce(ctx, topic, kafka.Record{Value: []byte(message)}); err != nil {
			return err
		}
		blocked := func(page api.Response) bool { return page.WhyNot[film].Reason == api.Blocked }
		if err := t.await(ctx, "the film is blocked", request, blocked); err != nil {
			return err
		}
		t.say("After %s it is gone, and why_not says where.", time.Since(sent).Round(time.Millisecond))
		return nil
	})
	page := t.showPage(ctx, request)
	t.expect(!slices.Contains(idsOf(page), film), "the film that was taken down is still on the page")
	t.print("  why not %s: %s, in the %s stage", cell(film), page.WhyNot[film].Reason, page.WhyNot[film].Stage)
}

// withTopic is a step that acts as the CMS.
func (t *Tour) withTopic(ctx context.Context, use func(client *kafka.Client, topic string) error) {
	t.do(func() error {
		p, err := t.cfg.Pipeline("editorial")
		if err != nil {
			return err
		}
		s := stores.Open(t.cfg, t.Progress)
		defer s.Close()
		h, err := s.Of(ctx, p)
		if err != nil {
			return err
		}
		topic, err := h.Topic(ctx)
		if err != nil {
			return err
		}
		return use(topic.Client, topic.Name)
	})
}

// await repeats a request until its answer holds.
func (t *Tour) await(ctx context.Context, what string, request api.Request, holds func(api.Response) bool) error {
	ctx, cancel := context.WithTimeout(ctx, awaitTimeout)
	defer cancel()
	for {
		page, err := t.recommend(ctx, request)
		if err == nil && holds(page) {
			return nil
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return errors.Join(fmt.Errorf("demo: gave up waiting until %s: %w", what, context.Cause(ctx)), err)
		}
	}
}
