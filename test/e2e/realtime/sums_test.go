package realtime

import (
	"testing"

	"feeder/test/e2e"
)

func TestASumThatOverflowsIsRefusedByNameAndSpoilsNoOther(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromLake+"realtime: {source: {file: events/t=*}, time: at, sum: [clicks, likes]}")
	p.Write("events/t=202603020000/part.csv", "id,at,clicks,likes\n1,2026-03-02 00:01,9223372036854775807,2\n1,2026-03-02 00:02,1,\n2,2026-03-02 00:01,5,\n")
	p.Write("events/t=202603020000/_SUCCESS", "")
	p.Baseline("2026-03-01", e2e.ClicksOf(10))
	setAside(p, "line 3: its increment would overflow")
	p.Reads("1", `{"clicks":null,"likes":2}`)
	p.Reads("2", `{"clicks":5,"likes":0}`)
	e2e.Contains(t, p.Feeder(0, "get", "users", "1"), "refused: the baseline and its events")
	reply, err := served(p, p.Serve())
	e2e.Must(t, err)
	e2e.Contains(t, reply.Get("results.0.refused.clicks").Str, "cannot hold")
}
