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
)

var (
	feeder    = flag.String("feeder", "bin/feeder", "the program to measure")
	rows      = flag.Int("rows", 1_000_000, "rows of features to publish; 0 leaves that out")
	documents = flag.Int("documents", 400_000, "documents of tags to index; 0 leaves that out")
	rounds    = flag.Int("rounds", 5, "rounds, of which the median counts")
	generate  = flag.String("generate", "", "only write the features' data, to this `folder`")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if dir := *generate; dir != "" {
		if err := writeParquet(filepath.Join(dir, dataFile), *rows); err != nil {
			return err
		}
		return writeCommands(ctx, filepath.Join(dir, dataFile), filepath.Join(dir, commandsFile))
	}
	b, err := setUp(ctx)
	if err != nil {
		return err
	}
	if *rows > 0 {
		err = b.features(ctx, *rows, *rounds)
	}
	if *documents > 0 {
		err = errors.Join(err, b.tags(ctx, *documents, *rounds))
	}
	return errors.Join(err, b.tearDown())
}
