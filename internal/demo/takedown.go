package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"feeder/internal/kafka"
	"feeder/internal/rules"
	"feeder/internal/stores"
)

const patience = 2 * time.Minute

// takedown shows a block going from Kafka to a reader.
func (t *Tour) takedown(ctx context.Context) {
	if t.say("Now editorial rules. A worker pulls the CMS's full list, and follows its changes in Kafka."); t.err == nil {
		t.err = t.blockFilm(ctx)
	}
	t.expect(strings.Contains(t.feeder(ctx, 0, "get", "editorial", "r2"), "block"), "the takedown is not stored")
}

func (t *Tour) blockFilm(ctx context.Context) error {
	const snapshot = "id,updated_at,status,movie_id\nr1,2024-01-01 09:00:00,OFFLINE,13\n"
	p, err := t.cfg.Pipeline("editorial")
	if err = errors.Join(err, os.WriteFile(filepath.Join(t.Dir, "rules.csv"), []byte(snapshot), 0o666)); err != nil {
		return err
	}
	s := stores.Open(t.cfg, t.Out)
	defer s.Close()
	h, err := s.Of(ctx, p)
	if err != nil {
		return err
	}
	topic, err := h.Topic(ctx)
	if err == nil {
		err = topic.Client.CreateTopic(ctx, topic.Name, 1)
	}
	if err != nil {
		return err
	}

	var worker sync.WaitGroup
	defer worker.Wait()
	ctx, stop := context.WithTimeout(ctx, patience)
	defer stop()
	fmt.Fprintln(t.Out, "$ feeder worker &")
	worker.Go(func() {
		defer stop()
		t.Feeder(ctx, []string{"worker", "-c", t.config}, io.Discard)
	})
	reader := rules.Watch(ctx, h.Rules, 0)
	if err := awaitBlock(ctx, reader, "13"); err != nil {
		return err
	}

	t.say("An editor takes film 7 offline, and the CMS sends this to the topic.")
	sent := time.Now()
	message := fmt.Sprintf(`{"id":"r2","updated_at":%q,"status":"OFFLINE","movie_id":7}`, sent.UTC().Format(time.RFC3339))
	fmt.Fprintln(t.Out, message)
	if err = topic.Client.Produce(ctx, topic.Name, kafka.Record{Value: []byte(message)}); err == nil {
		err = awaitBlock(ctx, reader, "7")
	}
	if err == nil {
		t.say(fmt.Sprintf("A reader blocked film 7 after %s.", time.Since(sent).Round(time.Millisecond)))
	}
	return err
}

func awaitBlock(ctx context.Context, reader *rules.Watcher, film string) error {
	for {
		changed := reader.Changed()
		if set := reader.Current(); set != nil && set.Blocks(film, "", "", time.Now()) {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fmt.Errorf("demo: film %s was not blocked: %w", film, ctx.Err())
		}
	}
}
