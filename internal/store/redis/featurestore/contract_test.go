package featurestore_test

import (
	"log/slog"
	"net/http/httptest"
	"testing"

	"feeder/internal/kind/features/storetest"
	"feeder/internal/spec"
	"feeder/internal/store/featureserver"
	"feeder/internal/store/redis/featurestore/redistest"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/redisrights/strict"
)

func direct(t *testing.T) storetest.Subject {
	t.Helper()
	f := shared(t)
	return redistest.SubjectAs(t, redisclient.Wrap(f.redis), redisclient.Wrap(f.user))
}

func TestContract(t *testing.T) { storetest.Run(t, direct) }

func TestOnValkeyAndRedis62(t *testing.T) { strict.Rerun(t, "ThroughAFeatureServer") }

func TestContractThroughAFeatureServer(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Subject {
		t.Helper()
		subject, handler := direct(t), featureserver.NewHandler("shop", "token", slog.New(slog.DiscardHandler))
		handler.Offer(spec.Features, "users", subject.Store)
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		subject.Store = featureserver.New(server.URL, "token", server.Client(), "shop", spec.Features, "users")
		return subject
	})
}
