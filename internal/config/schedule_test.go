package config_test

import "testing"

func TestMistakesInWhatStartsAPipeline(t *testing.T) {
	const ring = `connections: local
pipelines:
  a: {kind: features, source: {file: a.csv}, key: id, after: b}
  b: {kind: features, source: {file: b.csv}, key: id, after: [a]}
`
	checkMistakes(t, []mistake{
		{users("after: user"), 4, `did you mean "users"`},
		{users("after: users"), 4, "would never end"},
		{ring, 4, `"b" would start "a" again`},
		{users(`schedule: {cron: "@daily", catch_up: 1s}`), 4, "10s"},
	})
}
