package test

import (
	"testing"

	"feeder/internal/fault"
	"feeder/starters"
)

func TestAFolderOfEventsIsHeldToItsManifest(t *testing.T) {
	p := newProject(t, fromLake+"realtime: {source: {file: events/t=*}, time: at, sum: clicks, schedule: '0 2 3 3 *'}")
	p.worker()
	p.baseline("2026-03-01", "id,clicks\n1,100\n")
	report[starters.Change](p, "apply")
	const folder = "events/t=202603020000/"
	p.write(folder+"part-0.csv", "id,at,clicks\n1,2026-03-02T00:01:00Z,1\n")
	p.write(folder+"_MANIFEST.json", `{"rows": 2}`)
	p.write(folder+"_SUCCESS", "")
	r := p.trigger("users/realtime")
	equal(t, "kind", r.ErrorKind, fault.BadInput)
	contains(t, r.Error, "has 1 records, but its _MANIFEST.json states 2")

	p.write(folder+"part-1.csv", "id,at,clicks\n1,2026-03-02T00:02:00Z,10\n")
	equal(t, "error", p.trigger("users/realtime").Error, "")
	p.reads("1", `{"clicks":111}`)
}
