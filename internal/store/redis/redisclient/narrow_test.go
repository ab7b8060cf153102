package redisclient_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const root = "../../../.."

// narrow matches the names of go-redis from which no client can be reached. ScanCmd holds one, and so does not match.
var narrow = regexp.MustCompile(`^((New)?(String|Status|Int|Bool|Time|Info|Slice|[A-Z]\w*Slice|MapStringString)?Cmd|Cmder|` +
	`(New)?Script|Scripter|Nil|Error|Is\w+|HasErrorPrefix|Z|ZRangeArgs|KeyValue|\w*Hook)$`)

// wideNames lists what node names of go-redis's clients, each with its place.
func wideNames(files *token.FileSet, node ast.Node) (found []string) {
	for n := range ast.Preorder(node) {
		selector, ok := n.(*ast.SelectorExpr)
		if !ok {
			continue
		}
		pkg, ok := selector.X.(*ast.Ident)
		if !ok {
			continue
		}
		name := selector.Sel.Name
		if pkg.Name == "redis" && !narrow.MatchString(name) || pkg.Name == "redisclient" && name == "Wrap" {
			found = append(found, files.Position(n.Pos()).String()+": "+pkg.Name+"."+name)
		}
	}
	return found
}

// exported returns the declarations that an importer of the file's package reads, but for Wrap, which no program calls.
func exported(file *ast.File) (nodes []ast.Node) {
	for n := range ast.Preorder(file) {
		switch n := n.(type) {
		case *ast.TypeSpec:
			if n.Name.IsExported() {
				nodes = append(nodes, n)
			}
		case *ast.FuncDecl:
			if n.Recv == nil && n.Name.IsExported() && n.Name.Name != "Wrap" {
				nodes = append(nodes, n.Type)
			}
		}
	}
	return nodes
}

func TestOnlyThisPackageCompilesGoRedisClients(t *testing.T) {
	files, checked := token.NewFileSet(), 0
	check := func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		usesRedis := strings.Contains(string(text), "/go-redis/") || strings.Contains(string(text), `/redisclient"`)
		if !usesRedis || strings.Contains(string(text), "\t\"testing\"\n") {
			return nil
		}
		file, err := parser.ParseFile(files, path, text, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		checked++
		nodes := []ast.Node{file}
		if file.Name.Name == "redisclient" {
			nodes = exported(file)
		}
		for _, node := range nodes {
			for _, name := range wideNames(files, node) {
				t.Errorf("%s adds seconds to the build of each package that can reach it; add a method to redisclient.Client instead", name)
			}
		}
		return nil
	}
	for _, folder := range []string{"activities", "cmd", "console", "internal", "serving", "starters", "workers", "workflows"} {
		must(t, filepath.WalkDir(filepath.Join(root, folder), check))
	}
	if checked == 0 {
		t.Fatal("no file that uses Redis was found")
	}
}
