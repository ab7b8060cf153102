package recommend

import (
	"fmt"

	"feeder/internal/localstack/testwait"
	"feeder/serving/api"
	"feeder/test/e2e"
)

// serveReady also waits for the rules and the fallback lists, which a start waits for only briefly.
func serveReady(s *e2e.Shop, settings string, flags ...string) *e2e.Counter {
	s.T.Helper()
	c := s.ServeWith(settings, flags...)
	c.Await("/readyz")
	c.Await("/v1/fallback/lists")
	return c
}

// from returns the ids that one source placed, sorted.
func from(p e2e.Served, source string) []string {
	var ids []string
	for _, item := range p.Items {
		if item.Source == source {
			ids = append(ids, item.ID)
		}
	}
	return inOrder(ids)
}

// awaitVersions returns the first answer that is made from these versions.
func awaitVersions(c *e2e.Counter, request api.Request, versions map[string]string) (page e2e.Served) {
	c.T.Helper()
	testwait.Until(c.T, fmt.Sprint("an answer is made from ", versions), func() bool {
		page = c.Ask(request)
		return madeFrom(page, versions)
	})
	return page
}

func madeFrom(p e2e.Served, versions map[string]string) bool {
	for name, version := range versions {
		if p.Versions[name] != version {
			return false
		}
	}
	return true
}
