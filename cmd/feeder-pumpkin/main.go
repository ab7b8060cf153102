// Command feeder-pumpkin stands in front of feeder-serve, and answers from lists when that does not.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"feeder/serving/pumpkin"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(pumpkin.Main(ctx, os.Args[1:], os.Stderr))
}
