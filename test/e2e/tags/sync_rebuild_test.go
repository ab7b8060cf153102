package tags

import (
	"os"
	"path/filepath"
	"testing"

	"feeder/test/e2e"
)

func TestRebuildFromChangeFoldersThatLackALiveRowIsHeld(t *testing.T) {
	p := e2e.NewTagsProject(t, e2e.TagsFromFolders)
	p.Worker()
	p.Land("2026-03-01", changeHeader+"1,first,false\n2,first,false\n3,first,false\n")
	p.Land("2026-03-02", changeHeader+"2,second,false\n3,,true\n4,second,false\n")
	p.Syncs(3)
	p.Do(0, "run", "--rebuild")

	e2e.Must(t, os.RemoveAll(filepath.Join(p.Dir, "lake/dt=2026-03-01")))
	failed := p.Do(e2e.ExitHeld, "run", "--rebuild").Findings.Failed()
	e2e.Equal(t, "failed checks", failed.Names(), []string{"forgotten"})
	e2e.Contains(t, failed[0].Found, "1 row", `"1"`)
	p.Shows(e2e.GenresByID{"1": "first", "2": "second", "4": "second"})

	p.Do(0, "approve")
	p.Shows(e2e.GenresByID{"2": "second", "4": "second"})

	t.Log("the tombstone that it leaves yields to the row's return")
	p.Land("2026-03-03", changeHeader+"1,back,false\n")
	p.Syncs(1)
	p.Shows(e2e.GenresByID{"1": "back", "2": "second", "4": "second"})
}
