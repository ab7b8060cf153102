package recommend

import (
	"slices"

	"feeder/test/e2e"
)

func waresWhere(keep func(e2e.Ware) bool) []string {
	ids := []string{}
	for _, w := range e2e.Wares() {
		if keep(w) {
			ids = append(ids, w.ID)
		}
	}
	return inOrder(ids)
}

func inOrder(ids []string) []string { return append([]string{}, slices.Sorted(slices.Values(ids))...) }

func allBut(ids []string, unwanted ...string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(unwanted, id) })
}
