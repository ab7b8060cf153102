package operations

import (
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"feeder/internal/localstack"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/store/redis/redisrights"
	"feeder/test/e2e"
)

func TestARedisUserWithoutINFOPublishesAndCheckSaysWhatItLacks(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromFile)
	user := fmt.Sprintf("user app on >pw ~feeder:%s:* +%s", p.Site, strings.Join(redisrights.Commands(), " +"))
	address := stacktest.Redis(t, stacktest.Private(t), localstack.Redis, stacktest.RedisVersion, user)
	p.Write("feeder.yaml", fmt.Sprintf(`site: %s
connections:
  temporal: %s
  redis: redis://app:pw@%s
pipelines:
  users: {kind: features, source: {file: users.csv}, key: id}
`, p.Site, stacktest.Address(t, localstack.Temporal), address))
	p.Publish("id,age\n1,30\n")
	e2e.Equal(t, "user 1", string(p.Get("1").Value), `{"age":30}`)

	warnings := p.Start("check", "--connect").Wait(0).Stderr.String()
	for _, check := range []string{"maxmemory-policy", "fits in its memory", "replica", "same server"} {
		e2e.Contains(t, warnings, check)
	}

	admin := redis.NewClient(&redis.Options{Addr: address})
	defer admin.Close()
	e2e.Must(t, admin.ACLSetUser(t.Context(), "app", "-time", "-unlink").Err())
	e2e.Contains(t, p.Start("check", "--connect").Wait(2).Stderr.String(), "add to its ACL: +time +unlink")
}
