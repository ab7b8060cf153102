package stores

import (
	"context"
	"io"

	"feeder/internal/localstack"
)

// Local returns the address of a service of the local stack. It installs and
// starts the service if need be, and says so on log.
func Local(ctx context.Context, service localstack.Service, log io.Writer) (string, error) {
	local, err := localstack.Default(log)
	if err != nil {
		return "", err
	}
	up, err := local.Up(ctx, service)
	if err != nil {
		return "", err
	}
	return up[0].Address, nil
}
