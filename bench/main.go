// Command bench measures Feeder's loads beside bare clients that write the same data to the same servers.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
)

const choices = "features, feast, throttle, small, events, takedowns, tags, vectors or serving"

var (
	feeder    = flag.String("feeder", "bin/feeder", "the program to measure")
	only      = flag.String("only", "", "run one benchmark: "+choices)
	rows      = flag.Int("rows", 10_000_000, "rows of features to publish")
	served    = flag.Int("served", 1_000_000, "rows of features beside Feast, and under a throttle")
	events    = flag.Int("events", 1_000_000, "increments to count")
	takedowns = flag.Int("takedowns", 15_000, "takedowns to send, at 500 a second")
	documents = flag.Int("documents", 400_000, "documents of tags to index")
	vectors   = flag.Int("vectors", 100_000, "vectors to insert")
	items     = flag.Int("items", 50_000, "items to recommend from")
	rounds    = flag.Int("rounds", 5, "rounds, of which the median counts")
	generate  = flag.String("generate", "", "only write the features' data, to this `folder`")
)

type benchmark struct {
	name string
	rows int
	run  func(b *bench, ctx context.Context, rows, rounds int) error
}

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if dir := *generate; dir != "" {
		if err := writeUsers(filepath.Join(dir, dataFile), *rows); err != nil {
			return err
		}
		return writeCommands(ctx, filepath.Join(dir, dataFile), filepath.Join(dir, commandsFile))
	}
	chosen := slices.DeleteFunc([]benchmark{
		{"features", *rows, (*bench).features},
		{"feast", *served, (*bench).feast},
		{"throttle", *served, (*bench).throttle},
		{"small", 1000, (*bench).small},
		{"events", *events, (*bench).events},
		{"takedowns", *takedowns, (*bench).takedowns},
		{"tags", *documents, (*bench).tags},
		{"vectors", *vectors, (*bench).vectors},
		{"serving", *items, (*bench).serving},
	}, func(each benchmark) bool { return *only != "" && *only != each.name })
	if len(chosen) == 0 {
		return fmt.Errorf("-only %s: choose %s", *only, choices)
	}
	b, err := setUp(ctx)
	if err != nil {
		return err
	}
	for _, each := range chosen {
		err = errors.Join(err, each.run(b, ctx, each.rows, *rounds))
	}
	return errors.Join(err, b.tearDown())
}
