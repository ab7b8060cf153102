package test

import (
	"os"
	"path/filepath"
	"testing"
)

func TestRebuildFromChangeFoldersThatLackALiveRowIsHeld(t *testing.T) {
	p := newTagsProject(t, tagsFromFolders)
	p.worker()
	p.land("2026-03-01", changeHeader+"1,first,false\n2,first,false\n3,first,false\n")
	p.land("2026-03-02", changeHeader+"2,second,false\n3,,true\n4,second,false\n")
	p.syncs(3)
	p.do(0, "run", "--rebuild")

	must(t, os.RemoveAll(filepath.Join(p.dir, "lake/dt=2026-03-01")))
	failed := p.do(exitHeld, "run", "--rebuild").Findings.Failed()
	equal(t, "failed checks", failed.Names(), []string{"forgotten"})
	contains(t, failed[0].Found, "1 row", `"1"`)
	p.shows(genresByID{"1": "first", "2": "second", "4": "second"})

	p.do(0, "approve")
	p.shows(genresByID{"2": "second", "4": "second"})

	t.Log("the tombstone that it leaves yields to the row's return")
	p.land("2026-03-03", changeHeader+"1,back,false\n")
	p.syncs(1)
	p.shows(genresByID{"1": "back", "2": "second", "4": "second"})
}
