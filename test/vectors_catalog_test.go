package test

import (
	"testing"

	"feeder/internal/localstack"
)

func TestALostOrStaleCatalogDropsNoCollectionAndHoldsTheNext(t *testing.T) {
	v := newVectorProject(t, localstack.Milvus, embeddingsFile+keepLittle)
	key, redis := "feeder:"+v.site+":vectors:users:catalog", v.redis()
	first := v.publish(embeddings(40, 1))
	stale := redis.Dump(t.Context(), key).Val()
	second := v.publish(embeddings(40, 2))

	must(t, redis.RestoreReplace(t.Context(), key, 0, stale).Err())
	v.do(1, "reconcile")
	v.aliasAnswers(2)
	v.keeps(first, second)

	must(t, redis.Del(t.Context(), key).Err())
	equal(t, "what the alias serves", v.status().AliasServes, v.collection(second))
	contains(t, v.alerts(), "damaged")
	v.write("users.csv", embeddings(20, 3))
	held := v.do(3, "run")
	equal(t, "failed checks", held.Findings.Failed().Names(), []string{"catalog", "row_count.max_drop", "restored"})
	v.aliasAnswers(2)

	v.do(0, "approve")
	v.answers(held.Version, 3)
	v.keeps(first, second, held)
	v.keeps(held, v.publish(embeddings(20, 4)))
}

func TestTuningAnIndexDoesNotEvictTheRollbackTarget(t *testing.T) {
	v := newVectorProject(t, localstack.Milvus, embeddingsFile+keepLittle)
	good := v.publish(embeddings(40, 1))
	v.publish(embeddings(40, 2))
	v.configure(embeddingsFile + keepLittle + "index: {ef: 64}")
	v.publish(embeddings(40, 2))
	v.do(0, "rollback")
	v.answers(good.Version, 1)
}
