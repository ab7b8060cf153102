package realtime

import (
	"testing"

	"feeder/internal/fault"
	"feeder/starters"
	"feeder/test/e2e"
)

func TestAFolderOfEventsIsHeldToItsManifest(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromLake+"realtime: {source: {file: events/t=*}, time: at, sum: clicks, schedule: '0 2 3 3 *'}")
	p.Worker()
	p.Baseline("2026-03-01", "id,clicks\n1,100\n")
	e2e.Report[starters.Change](p, "apply")
	const folder = "events/t=202603020000/"
	p.Write(folder+"part-0.csv", "id,at,clicks\n1,2026-03-02T00:01:00Z,1\n")
	p.Write(folder+"_MANIFEST.json", `{"rows": 2}`)
	p.Write(folder+"_SUCCESS", "")
	r := p.Trigger("users/realtime")
	e2e.Equal(t, "kind", r.ErrorKind, fault.BadInput)
	e2e.Contains(t, r.Error, "has 1 records, but its _MANIFEST.json states 2")

	p.Write(folder+"part-1.csv", "id,at,clicks\n1,2026-03-02T00:02:00Z,10\n")
	e2e.Equal(t, "error", p.Trigger("users/realtime").Error, "")
	p.Reads("1", `{"clicks":111}`)
}
