// Command feeder-serve answers clients from what Feeder has published.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"feeder/serving"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(serving.Main(ctx, os.Args[1:], os.Stderr))
}
