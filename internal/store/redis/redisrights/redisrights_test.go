package redisrights_test

import (
	"io/fs"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"feeder/internal/fault"
	"feeder/internal/localstack/stacktest"
	"feeder/internal/store/redis/redisclient"
	"feeder/internal/store/redis/redisfault"
	"feeder/internal/store/redis/redisrights"
	"feeder/internal/store/redis/redisrights/strict"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

func TestOnValkeyAndRedis62(t *testing.T) { strict.Rerun(t, "Source") }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEachMissingRightIsNamedAndNothingIsWritten(t *testing.T) {
	const key = "feeder:shop:rights"
	address, ctx := strict.Private(t), t.Context()
	admin := redis.NewClient(&redis.Options{Addr: address})
	defer admin.Close()
	as := func(rules string, use func(*redis.Client)) {
		args := []any{"acl", "setuser", "app", "reset", "resetchannels", "on", ">pw"}
		for rule := range strings.FieldsSeq(rules) {
			args = append(args, rule)
		}
		must(t, admin.Do(ctx, args...).Err())
		client := redis.NewClient(&redis.Options{Addr: address, Username: "app", Password: "pw"})
		defer client.Close()
		use(client)
	}
	lacks := func(rules string, want redisrights.Lack) {
		as(rules, func(client *redis.Client) {
			if got, err := redisrights.Try(ctx, redisclient.Wrap(client), key); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s: got %+v and %v, want %+v", rules, got, err, want)
			}
		})
	}
	lacks("~feeder:shop:* +"+strings.Join(redisrights.Commands(), " +"), redisrights.Lack{})
	lacks("~feeder:shop:* +@all -@dangerous", redisrights.Lack{})
	lacks("~other:* +@all", redisrights.Lack{Key: true})
	for _, command := range redisrights.Commands() {
		lacks("~* +@all -"+command, redisrights.Lack{Commands: []string{command}})
	}
	as("~* +@all", func(client *redis.Client) {
		if got, err := redisrights.TryNotices(ctx, redisclient.Wrap(client), key); err != nil || !got.Key {
			t.Errorf("with no channels: got %+v and %v", got, err)
		}
	})
	as("~* +@all -time", func(client *redis.Client) {
		if err := client.Eval(ctx, "return redis.call('TIME')", nil).Err(); fault.KindOf(redisfault.Classify(err)) != fault.Config {
			t.Errorf("a script's missing right is not final: %v", err)
		}
	})
	if changes := admin.InfoMap(ctx, "persistence").Item("Persistence", "rdb_changes_since_last_save"); changes != "0" {
		t.Errorf("the trials made %q changes", changes)
	}

	must(t, admin.ConfigSet(ctx, "maxmemory", "1").Err())
	lacks("~* +@all -hset", redisrights.Lack{Commands: []string{"hset"}})
}

var (
	scriptCall = regexp.MustCompile(`\bp?call\(['"](\w+)['"]`)
	clientCall = regexp.MustCompile(`\b(?:client|redis|pipe|master|tx)\.([A-Z]\w+)\(ctx\b`)
	// optional has the commands that a run can do without.
	optional = []string{"info", "publish", "subscribe"}
)

// commandOf returns what a method of the client sends, or "" for any other name.
func commandOf(method string) string {
	if _, ok := reflect.TypeFor[redis.Cmdable]().MethodByName(method); !ok || strings.HasSuffix(method, "Pipelined") {
		return ""
	}
	return strings.ToLower(regexp.MustCompile(`(With[A-Z]\w*|Args)$`).ReplaceAllString(method, ""))
}

func TestEveryCommandInTheSourceIsTriedAndDocumented(t *testing.T) {
	root, used := os.DirFS("../../../.."), map[string]string{}
	for _, folder := range []string{"internal", "serving", "activities", "workers", "starters"} {
		must(t, fs.WalkDir(root, folder, func(path string, _ fs.DirEntry, err error) error {
			isSource := strings.HasSuffix(path, ".go") || strings.HasSuffix(path, ".lua")
			if err != nil || !isSource || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "test/") {
				return err
			}
			source, err := fs.ReadFile(root, path)
			for _, call := range scriptCall.FindAllSubmatch(source, -1) {
				used[strings.ToLower(string(call[1]))] = path
			}
			for _, call := range clientCall.FindAllSubmatch(source, -1) {
				used[commandOf(string(call[1]))] = path
			}
			return err
		}))
	}
	delete(used, "")
	for command, path := range used {
		if !slices.Contains(redisrights.Commands(), command) && !slices.Contains(optional, command) {
			t.Errorf("%s sends %s, which is not tried", path, command)
		}
	}
	page, err := fs.ReadFile(root, "docs/reference/redis.md")
	must(t, err)
	for _, command := range redisrights.Commands() {
		if !slices.Contains(strings.Fields(string(page)), "+"+command) {
			t.Errorf("the manual lacks +%s", command)
		}
		if used[command] == "" && !slices.Contains([]string{"multi", "exec", "script", "evalsha"}, command) {
			t.Errorf("%s is tried, and nothing sends it", command)
		}
	}
}
