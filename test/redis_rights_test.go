package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/store/redis/redisrights"
)

func TestARedisUserWithoutINFOPublishesAndCheckSaysWhatItLacks(t *testing.T) {
	p := newProject(t, fromFile)
	user := fmt.Sprintf("user app on >pw ~feeder:%s:* +%s", p.site, strings.Join(redisrights.Commands(), " +"))
	address := stacktest.Redis(t, stacktest.Private(t), localstack.Redis, stacktest.RedisVersion, user)
	p.write("feeder.yaml", fmt.Sprintf(`site: %s
connections:
  temporal: %s
  redis: redis://app:pw@%s
pipelines:
  users: {kind: features, source: {file: users.csv}, key: id}
`, p.site, stacktest.Address(t, localstack.Temporal), address))
	p.publish("id,age\n1,30\n")
	equal(t, "user 1", string(p.get("1").Value), `{"age":30}`)

	warnings := p.start("check", "--connect").wait(0).stderr.String()
	for _, check := range []string{"maxmemory-policy", "fits in its memory", "replica", "same server"} {
		contains(t, warnings, check)
	}

	admin := redis.NewClient(&redis.Options{Addr: address})
	defer admin.Close()
	must(t, admin.ACLSetUser(t.Context(), "app", "-time", "-unlink").Err())
	contains(t, p.start("check", "--connect").wait(2).stderr.String(), "add to its ACL: +time +unlink")
}
