package redisstore_test

import (
	"log/slog"
	"net/http/httptest"
	"testing"

	"feeder/internal/features/remote"
	"feeder/internal/features/storetest"
	"feeder/internal/spec"
)

func direct(t *testing.T) storetest.Subject {
	t.Helper()
	f := shared(t)
	return storetest.Subject{
		Store:     f.Store,
		Leftovers: func(version string) []string { return f.keys("{" + version + ":*") },
		EventEntries: func() (n int) {
			for _, key := range f.keys("events:{*") {
				size := map[string]string{"hash": "HLEN", "set": "SCARD", "zset": "ZCARD"}[f.redis.Type(t.Context(), key).Val()]
				if size != "" {
					entries, err := f.redis.Do(t.Context(), size, key).Int()
					f.Must(err)
					n += entries
				}
			}
			return n
		},
	}
}

func TestContract(t *testing.T) { storetest.Run(t, direct) }

func TestContractThroughAFeatureServer(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Subject {
		t.Helper()
		subject, handler := direct(t), remote.NewHandler("shop", "token", slog.New(slog.DiscardHandler))
		handler.Offer(spec.Features, "users", subject.Store)
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		subject.Store = remote.New(server.URL, "token", server.Client(), "shop", spec.Features, "users")
		return subject
	})
}
