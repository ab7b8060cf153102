package realtime

import (
	"testing"

	"feeder/test/e2e"
)

const (
	bornIn1990   = "id,born,seen\n1,1990-03-01T00:00:00Z,1990-03-01T00:00:00Z\n"
	epochColumns = "time: at, latest: [born, seen]}"
)

func TestAMessagesEpochNumberTakesItsStatedUnitOrIsSetAside(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromLake)
	top := p.NewTopic(1)
	p.Configure(e2e.FromLake + "realtime: {source: {kafka: " + top.Name + ", epoch: {born: ms}}, " + epochColumns)
	p.Worker()
	p.Baseline("2026-03-01", bornIn1990)
	top.Send(
		`{"id":1,"at":1772409660000,"born":1641600000,"seen":1772409660.123456789}`,
		`{"id":1,"at":1772409720000,"seen":44409600000}`)
	p.CaughtUp()
	p.Reads("1", `{"born":"1970-01-20T00:00:00Z","seen":"2026-03-02T00:01:00.123456789Z"}`)
	setAside(p, "`epoch:")
}

func TestAFoldersEpochNumbersTakeTheirStatedUnitOrTheirColumns(t *testing.T) {
	p := e2e.NewProject(t, e2e.FromLake+"realtime: {source: {file: events/t=*, epoch: {born: ms}}, "+epochColumns)
	p.Worker()
	p.Write("events/t=202603020000/part.csv", "id,at,born,seen\n1,1772409660000,1641600000,44409600000\n2,1772409660000,,636249600000\n")
	p.Write("events/t=202603020000/_SUCCESS", "")
	p.Baseline("2026-03-01", bornIn1990)
	p.Reads("1", `{"born":"1970-01-20T00:00:00Z","seen":"1971-05-30T00:00:00Z"}`)
}
