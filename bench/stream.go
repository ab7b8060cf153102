package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"feeder/internal/config"
	"feeder/internal/kafka"
	"feeder/internal/localstack"
	"feeder/internal/site/stores"
)

const (
	partitions = 4
	// workerTimeout bounds a worker's life, so that a benchmark which is stuck fails.
	workerTimeout = 20 * time.Minute
)

// A stream is a pipeline and the topic that it reads, which has the same name.
type stream struct {
	*bench
	stores.Pipeline
	name  string
	kafka *kafka.Client
}

// withStream has Kafka running only while it is needed. The config takes the broker's address.
func (b *bench) withStream(ctx context.Context, name, rest string, run func(stream) error) (err error) {
	up, err := b.stack.Up(ctx, localstack.Kafka)
	if err != nil {
		return err
	}
	defer func() {
		_, downErr := b.stack.Down(context.WithoutCancel(ctx), localstack.Kafka)
		err = errors.Join(err, downErr)
	}()
	if err := errors.Join(b.configure(fmt.Sprintf(rest, up[0].Address)), b.wipe(ctx)); err != nil {
		return err
	}
	cfg, err := config.Load(b.configPath())
	if err != nil {
		return err
	}
	p, err := cfg.Pipeline(name)
	if err != nil {
		return err
	}
	opened := stores.Open(cfg, io.Discard)
	defer opened.Close()
	s := stream{bench: b, name: name, kafka: kafka.New(kafka.Options{Brokers: []string{up[0].Address}})}
	defer s.kafka.Close()
	if s.Pipeline, err = opened.Of(ctx, p); err != nil {
		return err
	}
	if err := s.kafka.CreateTopic(ctx, name, partitions); err != nil {
		return err
	}
	return run(s)
}

// withWorker runs `feeder worker` until run returns, and ends run's ctx if the worker ends first.
func (b *bench) withWorker(ctx context.Context, run func(context.Context) error) (peak uint64, err error) {
	ctx, stop := context.WithTimeout(ctx, workerTimeout)
	defer stop()
	var log strings.Builder
	worker := exec.CommandContext(ctx, *feeder, "worker", "-c", b.configPath())
	worker.Stderr, worker.Cancel = &log, func() error { return worker.Process.Signal(syscall.SIGTERM) }
	if err := worker.Start(); err != nil {
		return 0, err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer stop()
		_ = worker.Wait() // its log says more
	}()
	err = run(ctx)
	stop()
	<-ended
	if err != nil {
		return 0, fmt.Errorf("%w\n%s", err, &log)
	}
	return peakOf(worker.ProcessState), nil
}

func until(ctx context.Context, holds func() (bool, error)) error {
	for ; ; time.Sleep(10 * time.Millisecond) {
		if done, err := holds(); done || err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
	}
}

func (b *bench) write(name, content string) error {
	path := filepath.Join(b.dir, name)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
}
