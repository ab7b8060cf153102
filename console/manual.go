package console

import (
	"bytes"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"unicode"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"

	"feeder/docs"
)

// manual serves the runbook, and the pages that it links to.
func (c *Console) manual(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("file")
	// A page of the reference is also found by its name alone, as in /docs/degrading.md.
	if !inManual(name) && inManual("reference/"+name) {
		http.Redirect(w, r, "/docs/reference/"+name, http.StatusFound)
		return
	}
	source, err := docs.Files.ReadFile(name)
	if err != nil {
		c.missing(w, r)
		return
	}
	title, isPage := strings.CutSuffix(path.Base(name), ".md")
	if !isPage {
		http.ServeFileFS(w, r, docs.Files, name)
		return
	}
	markdown := goldmark.New(
		goldmark.WithExtensions(extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute))),
		goldmark.WithParserOptions(parser.WithAutoHeadingID()),
	)
	var text bytes.Buffer
	_ = markdown.Convert(source, &text, parser.WithContext(parser.NewContext(parser.WithIDs(anchors{})))) // only the writer can fail
	// The pages are the binary's own, and goldmark leaves out raw HTML.
	c.render(w, r, http.StatusOK, page{template: "manual", Title: title, Body: template.HTML(text.String())})
}

func inManual(name string) bool {
	_, err := fs.Stat(docs.Files, name)
	return err == nil
}

// anchors names headings as the docs' links expect. Goldmark's own would turn late_takedown into late-takedown.
type anchors map[string]int

func (a anchors) Generate(heading []byte, _ ast.NodeKind) []byte {
	id := strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return '-'
		case r == '-', r == '_', unicode.IsLetter(r), unicode.IsDigit(r):
			return unicode.ToLower(r)
		}
		return -1
	}, string(heading))
	a[id]++
	if a[id] > 1 {
		return fmt.Appendf(nil, "%s-%d", id, a[id]-1)
	}
	return []byte(id)
}

func (a anchors) Put(id []byte) { a[string(id)]++ }
