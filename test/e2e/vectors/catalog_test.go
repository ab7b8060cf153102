package vectors

import (
	"testing"

	"feeder/internal/localstack"
	"feeder/test/e2e"
)

func TestALostOrStaleCatalogDropsNoCollectionAndHoldsTheNext(t *testing.T) {
	v := e2e.NewVectorProject(t, localstack.Milvus, e2e.EmbeddingsFile+e2e.KeepLittle)
	key, redis := "feeder:"+v.Site+":vectors:users:catalog", v.Redis()
	first := v.Publish(e2e.Embeddings(40, 1))
	stale := redis.Dump(t.Context(), key).Val()
	second := v.Publish(e2e.Embeddings(40, 2))

	e2e.Must(t, redis.RestoreReplace(t.Context(), key, 0, stale).Err())
	v.Do(1, "reconcile")
	v.AliasAnswers(2)
	keeps(v, first, second)

	e2e.Must(t, redis.Del(t.Context(), key).Err())
	e2e.Equal(t, "what the alias serves", v.Status().AliasServes, collection(v, second))
	e2e.Contains(t, v.Alerts(), "damaged")
	v.Write("users.csv", e2e.Embeddings(20, 3))
	held := v.Do(3, "run")
	e2e.Equal(t, "failed checks", held.Findings.Failed().Names(), []string{"catalog", "row_count.max_drop", "restored"})
	v.AliasAnswers(2)

	v.Do(0, "approve")
	v.Answers(held.Version, 3)
	keeps(v, first, second, held)
	keeps(v, held, v.Publish(e2e.Embeddings(20, 4)))
}

func TestTuningAnIndexDoesNotEvictTheRollbackTarget(t *testing.T) {
	v := e2e.NewVectorProject(t, localstack.Milvus, e2e.EmbeddingsFile+e2e.KeepLittle)
	good := v.Publish(e2e.Embeddings(40, 1))
	v.Publish(e2e.Embeddings(40, 2))
	v.Configure(e2e.EmbeddingsFile + e2e.KeepLittle + "index: {ef: 64}")
	v.Publish(e2e.Embeddings(40, 2))
	v.Do(0, "rollback")
	v.Answers(good.Version, 1)
}
