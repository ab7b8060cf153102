package milvus_test

import (
	"os"
	"testing"

	"feeder/internal/kind/vectors"
	"feeder/internal/kind/vectors/storetest"
	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/store/milvus"
	"feeder/internal/store/milvus/milvustest"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

var editions = []localstack.Service{localstack.Milvus, stacktest.MilvusFull}

func TestContract(t *testing.T) {
	t.Parallel()
	for _, service := range editions {
		t.Run(string(service), func(t *testing.T) {
			t.Parallel()
			storetest.Run(t, func(t *testing.T) vectors.Database {
				t.Helper()
				return fixture(t, stacktest.Address(t, service)).DB
			})
		})
	}
}

// edition is one of the two servers, with an empty store on it.
type edition struct {
	storetest.Fixture
	address string
	full    bool
}

func onBothEditions(t *testing.T, test func(*testing.T, edition)) {
	t.Helper()
	t.Parallel()
	for _, service := range editions {
		t.Run(string(service), func(t *testing.T) {
			t.Parallel()
			address := stacktest.Address(t, service)
			test(t, edition{Fixture: fixture(t, address), address: address, full: service == stacktest.MilvusFull})
		})
	}
}

func connect(t *testing.T, options milvus.Options) *milvus.Store {
	t.Helper()
	client := milvus.New(options)
	t.Cleanup(func() {
		if err := client.Close(); err != nil {
			t.Error(err)
		}
	})
	return client.Store(stacktest.Site(t), "items")
}

func fixture(t *testing.T, address string) storetest.Fixture {
	t.Helper()
	return storetest.Fixture{T: t, DB: connect(t, milvus.Options{Address: address})}
}

func (e edition) outsider() *milvustest.Outsider { return milvustest.Connect(e.T, e.address) }

func second[T any](_ T, err error) error { return err }
