package config

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"
)

type position struct{ line, column int }

func positionOf(t *token.Token) position {
	if t == nil || t.Position == nil {
		return position{1, 1}
	}
	return position{t.Position.Line, max(t.Position.Column, 1)}
}

// shape is what a node is, in the words that messages use.
type shape string

const (
	nothing shape = "nothing"
	scalar  shape = "a single value"
	list    shape = "a list"
	mapping shape = "a mapping"
	// broken stands for a node whose mistake has been reported.
	broken shape = "broken"
)

// node is YAML with its aliases and merge keys resolved, and every scalar kept as text.
type node struct {
	shape   shape
	at      position
	text    string
	quoted  bool
	items   []*node
	entries []entry
}

type entry struct {
	key   string
	at    position
	value *node
	// stray marks text inside braces that has no colon. It may be the tail of a password with a comma.
	stray bool
}

func single(text string) *node { return &node{shape: scalar, text: text} }

func (n *node) index(key string) int {
	return slices.IndexFunc(n.entries, func(e entry) bool { return e.key == key })
}

// builder turns one YAML document into nodes.
type builder struct {
	r       *reader
	anchors map[string]*node
}

func (b *builder) build(from ast.Node) *node {
	n := &node{shape: scalar, at: positionOf(from.GetToken())}
	switch from := from.(type) {
	case *ast.MappingNode:
		n.shape = mapping
		b.fill(n, from)
	case *ast.SequenceNode:
		n.shape = list
		for _, item := range from.Values {
			n.items = append(n.items, b.build(item))
		}
	case *ast.AnchorNode:
		n = b.build(from.Value)
		b.anchors[from.Name.GetToken().Value] = n
	case *ast.AliasNode:
		if target, ok := b.anchors[from.Value.GetToken().Value]; ok {
			return target
		}
		return b.refuse(n, "no anchor above has this name; if the * is part of a value, put the value in quotes")
	case *ast.TagNode:
		if from.Start.Value == "!!str" && from.Value != nil {
			return b.build(from.Value)
		}
		return b.refuse(n, "YAML tags are not supported; if the ! is part of a value, put the value in quotes")
	case *ast.MappingKeyNode:
		return b.build(from.Value)
	case *ast.LiteralNode:
		n.text, n.quoted = strings.TrimSuffix(from.Value.Value, "\n"), true
	default:
		t := from.GetToken()
		if t.Type == token.ImplicitNullType {
			n.shape = nothing
			return n
		}
		n.text, n.quoted = t.Value, t.Type == token.SingleQuoteType || t.Type == token.DoubleQuoteType
	}
	if strings.ContainsRune(n.text, utf8.RuneError) {
		return b.refuse(n, notUTF8)
	}
	return n
}

func (b *builder) refuse(n *node, message string) *node {
	b.r.fail(n.at, message)
	return &node{shape: broken, at: n.at}
}

// fill gives n its own entries, then those of its merge keys that it does not override.
func (b *builder) fill(n *node, from *ast.MappingNode) {
	var merged []entry
	for _, pair := range from.Values {
		if pair.Key.IsMergeKey() {
			merged = append(merged, b.merge(pair)...)
			continue
		}
		key, val := b.build(pair.Key), b.build(pair.Value)
		stray := from.IsFlowStyle && pair.Start.Type != token.MappingValueType
		switch first := n.index(key.text); {
		case key.shape == broken:
		case key.shape != scalar:
			b.refuse(key, "a key must be a single word, followed by a colon")
		case first >= 0 && !stray:
			b.refuse(key, fmt.Sprintf("duplicate key %s (the first is on line %d)", quote(key.text), n.entries[first].at.line))
		default:
			n.entries = append(n.entries, entry{key: key.text, at: key.at, value: val, stray: stray})
		}
	}
	for _, e := range merged {
		if n.index(e.key) < 0 {
			n.entries = append(n.entries, e)
		}
	}
}

func (b *builder) merge(pair *ast.MappingValueNode) []entry {
	sources := []*node{b.build(pair.Value)}
	if sources[0].shape == list {
		sources = sources[0].items
	}
	var entries []entry
	for _, source := range sources {
		if source.shape != mapping && source.shape != broken {
			b.r.fail(positionOf(pair.Key.GetToken()), "<< merges a mapping, as in `<<: *defaults`, but found "+string(source.shape))
		}
		entries = append(entries, source.entries...)
	}
	return entries
}
