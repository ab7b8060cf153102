package config

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"feeder/internal/spec"
)

// Serving is the `serving:` section with its secrets.
type Serving struct {
	spec.Serving
	// Token guards the API, and AdminToken allows the admin routes and explanations.
	Token, AdminToken Secret
	// PageKeys all verify a page token. The first signs.
	PageKeys []Secret
	// TLS is nil for plain HTTP.
	TLS   *ServerTLS
	Peers Peers
}

// Peers has the base URLs of each role's replicas, with no final slash.
type Peers struct {
	// Blender is what feeder-pumpkin forwards to.
	Blender, Candidates, Ranker []string
	// TLS is nil where the config has no settings for it. An https URL then trusts the system's roots.
	TLS *TLS
}

// Serving returns the `serving:` section with its defaults, which a config without one has too.
// It needs the section's own variables, but for the publish token's, and those that Outline needs of the pipelines in it.
// Its maps and slices are shared between callers, who must not change them.
func (c *Config) Serving() (Serving, error) {
	if err := c.servingLacks.err(); err != nil {
		return Serving{}, err
	}
	return c.serving, nil
}

// servingDraft is the section while it is read.
type servingDraft struct {
	*Serving
	c *Config
	// at is the section, or the root of a config that has none.
	at value
	// These hold the keys of the file, of the section, and of the mappings that they are named for.
	top, section, user, item found
	// userHidden says that a mistake or an unset variable may hide one of the user's columns.
	userHidden bool
}

// readServing follows the pipelines, wherever the section stands, since it names them.
func (c *Config) readServing(root value, top found) {
	fill(&c.serving, root.as("serving").desc.Keys, "")
	c.serving.State = filepath.Join(root.r.dir, ".feeder", c.Site)
	s := &servingDraft{Serving: &c.serving, c: c, at: root, top: top}
	unset := root.r.unsetApart(func() {
		if v, ok := top["serving"]; ok {
			s.at = v
			s.readSection(v)
		}
		s.readUser()
		s.readItem()
		s.readScenes()
		s.chooseRules()
		s.chooseIndex()
	})
	c.servingLacks = append(c.servingLacks, unset...)
	s.checkIndexed()
	s.Pumpkin.Timeout = cmp.Or(s.Pumpkin.Timeout, s.Deadline+s.Deadline/4)
}

func (s *servingDraft) readSection(v value) {
	s.section = v.fields(s.Serving, readers{
		"user":          readLater,
		"item":          readLater,
		"rules":         s.pipelineInto(&s.Rules, spec.Rules),
		"stages":        s.readStages,
		"cache":         s.readCache,
		"publish_token": s.c.readPublishToken,
		"page_key":      s.readPageKeys,
		"peers":         s.readPeers,
		"pumpkin":       s.readPumpkin,
	})
	if !s.Token.IsZero() && s.Token.Reveal() == s.AdminToken.Reveal() {
		s.section["admin_token"].warn("is the same as token, so every client may force a step")
	}
}

// step reads a step of the ladder. Forcing the normal one forces nothing.
func (v value) step() (string, bool) {
	step, ok := v.word()
	if step == "normal" {
		return "", ok
	}
	return step, ok
}

func (s *servingDraft) readPageKeys(v value) {
	for _, item := range v.items() {
		if key, ok := item.longSecret(); ok {
			s.PageKeys = append(s.PageKeys, key)
		}
	}
}

func (s *servingDraft) readPeers(v value) {
	p := &s.Peers
	v.into(p)
	all := slices.Concat(p.Blender, p.Candidates, p.Ranker)
	if len(all) > 0 && !slices.ContainsFunc(all, func(u string) bool { return strings.HasPrefix(u, "https://") }) {
		v.checkScheme(all[0], p.TLS)
	}
}

func (v value) replicas() ([]string, bool) {
	var urls []string
	for _, item := range v.items() {
		switch address, ok := item.publicURL("http://host:8080", "peers check `serving.token`"); {
		case !ok:
		case strings.Contains(address, ","):
			item.fail("write several URLs as a list, as in [http://a:8080, http://b:8080]")
		case slices.Contains(urls, address):
			item.fail("this URL is listed twice")
		default:
			urls = append(urls, address)
		}
	}
	return urls, true
}

// ServingOutline returns the `serving:` section for a process that does not serve, and so may lack its
// variables. Unless it is whole, a setting that is empty may only be hidden. The caller must not change it.
func (c *Config) ServingOutline() (outline spec.Serving, whole bool) {
	return c.serving.Serving, len(c.servingLacks) == 0
}

func (s *servingDraft) readPumpkin(v value) {
	v.fields(&s.Pumpkin, readers{"fixed": s.readFixed, "picks": s.pipelineInto(&s.Pumpkin.Picks, spec.Lists)})
}

func (s *servingDraft) readFixed(v value) {
	if v.n.shape == scalar && !v.n.quoted && strings.Contains(v.n.text, ",") {
		v.fail("write several ids as a list, as in [1, 2], and an id that holds a comma in quotes")
		return
	}
	lines := map[string]int{}
	for _, entry := range v.items() {
		var item spec.FixedItem
		entry.into(&item)
		if first, twice := lines[item.ID]; twice {
			entry.fail("this id is listed twice (the first is on line %d)", first)
		} else if item.ID != "" {
			lines[item.ID] = entry.at.line
			s.Pumpkin.Fixed = append(s.Pumpkin.Fixed, item)
		}
	}
}
