package limits

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const root = "../.."

var (
	figure = regexp.MustCompile(`(\d(?:,?\d)*)( [KMG]iB)?`)
	units  = map[string]int{"": 1, " KiB": 1 << 10, " MiB": 1 << 20, " GiB": 1 << 30}
)

// stated returns the figures in each row of the manual's page, by the row's first cell.
func stated(t *testing.T) map[string][]int {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(root, "docs/reference/limits.md"))
	check(t, err)
	rows := map[string][]int{}
	for line := range strings.Lines(string(page)) {
		cells := strings.Split(strings.TrimPrefix(line, "| "), " | ")
		if !strings.HasPrefix(line, "| ") || cells[0] == "What" {
			continue
		}
		rows[cells[0]] = nil
		for _, match := range figure.FindAllStringSubmatch(cells[1], -1) {
			n, err := strconv.Atoi(strings.ReplaceAll(match[1], ",", ""))
			check(t, err)
			rows[cells[0]] = append(rows[cells[0]], n*units[match[2]])
		}
	}
	return rows
}

// valueOf evaluates a constant such as "internal/record.MaxKeyBytes", which need not be exported. A duration is in seconds.
func valueOf(t *testing.T, constantName string) int {
	t.Helper()
	dir, name, _ := strings.Cut(constantName, ".")
	paths, err := filepath.Glob(filepath.Join(root, dir, "*.go"))
	check(t, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		check(t, err)
		if strings.HasSuffix(path, "_test.go") || !strings.Contains(string(text), name) {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, text, parser.SkipObjectResolution)
		check(t, err)
		for node := range ast.Preorder(file) {
			spec, isSpec := node.(*ast.ValueSpec)
			if !isSpec {
				continue
			}
			if i := slices.IndexFunc(spec.Names, func(id *ast.Ident) bool { return id.Name == name }); i >= 0 && i < len(spec.Values) {
				expression := strings.TrimSuffix(types.ExprString(spec.Values[i]), " * time.Second")
				result, err := types.Eval(token.NewFileSet(), nil, token.NoPos, expression)
				check(t, err)
				value, _ := constant.Int64Val(result.Value)
				return int(value)
			}
		}
	}
	t.Fatalf("there is no constant %s", constantName)
	return 0
}

func TestThePageStatesTheCodesLimits(t *testing.T) {
	rows := stated(t)
	for _, l := range all() {
		var inCode []int
		for name := range strings.FieldsSeq(l.constants) {
			inCode = append(inCode, valueOf(t, name))
		}
		if !slices.Equal(rows[l.what], inCode) {
			t.Errorf("%s: docs/reference/limits.md says %v, and %s are %v", l.what, rows[l.what], l.constants, inCode)
		}
		if name, elsewhere := l.proof.(testedBy); elsewhere && !name.exists(t) {
			t.Errorf("%s: there is no test %s", l.what, name)
		}
	}
	for what := range rows {
		if !slices.ContainsFunc(all(), func(l limit) bool { return l.what == what }) {
			t.Errorf("%s: the row of docs/reference/limits.md is tied to no constant", what)
		}
	}
}

// testedBy names a test that goes past the limit in the limit's own package, as "DIR.NAME".
type testedBy string

func (name testedBy) exists(t *testing.T) bool {
	t.Helper()
	dir, function, _ := strings.Cut(string(name), ".")
	paths, err := filepath.Glob(filepath.Join(root, dir, "*_test.go"))
	check(t, err)
	return slices.ContainsFunc(paths, func(path string) bool {
		text, err := os.ReadFile(path)
		check(t, err)
		return strings.Contains(string(text), "func "+function+"(")
	})
}
