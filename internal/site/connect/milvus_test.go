package connect_test

import (
	"context"
	"errors"
	"testing"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/site/connect"
)

func TestLocalMilvusIsSharedUntilClose(t *testing.T) {
	address := stacktest.Address(t, localstack.Milvus)
	pool := newPool(t, "local", func(_ context.Context, service string) (string, error) {
		if service != "milvus" {
			t.Errorf("asked for %s", service)
		}
		return address, nil
	})
	client, err := pool.Milvus(t.Context(), "milvus")
	must(t, err)
	_, err = client.Collections(t.Context())
	must(t, err)
	if again, _ := pool.Milvus(t.Context(), "milvus"); again != client {
		t.Error("got a second client")
	}
	must(t, pool.Close())
	if _, err := client.Collections(t.Context()); err == nil {
		t.Error("the client is usable after Close")
	}
	if _, err := pool.Milvus(t.Context(), "milvus"); !errors.Is(err, connect.ErrClosed) {
		t.Errorf("the pool after Close: %v", err)
	}
}
