package operations

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/VictoriaMetrics/metricsql"
	"github.com/goccy/go-yaml"
	"github.com/tidwall/gjson"

	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/internal/run/alerting"
	"feeder/test/e2e"
)

type alertRule struct {
	Alert, Expr string
	Annotations map[string]string
}

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	e2e.Must(t, err)
	return string(text)
}

func alertRules(t *testing.T) (rules []alertRule) {
	t.Helper()
	var file struct{ Groups []struct{ Rules []alertRule } }
	e2e.Must(t, yaml.Unmarshal([]byte(readText(t, "../../../deploy/prometheus/rules.yml")), &file))
	for _, group := range file.Groups {
		rules = append(rules, group.Rules...)
	}
	e2e.Equal(t, "there are rules", len(rules) > 0, true)
	return rules
}

func groups(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func prometheusProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		stacktest.Skip(t, err.Error()+" (see: .ci/run)")
	}
	return path
}

func TestPrometheusRulesPassTheirTestsAndLinkToRunbooks(t *testing.T) {
	t.Parallel()
	promtool := prometheusProgram(t, "promtool")
	for _, args := range []string{"check rules --lint-fatal ../../../deploy/prometheus/rules.yml", "test rules ../../../deploy/prometheus/rules_test.yml"} {
		if out, err := exec.CommandContext(t.Context(), promtool, strings.Fields(args)...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", args, err, out)
		}
	}

	var names []string
	for _, name := range alerting.Names() {
		names = append(names, string(name))
	}
	for _, rule := range alertRules(t) {
		e2e.Contains(t, readText(t, "../../../deploy/prometheus/rules_test.yml"), "- alertname: "+rule.Alert+"\n")
		page, anchor, _ := strings.Cut(rule.Annotations["runbook_url"], "#")
		headings, anchors := groups("(?m)^#+ `?(\\w+)`?$", strings.ToLower(readText(t, "../../../"+page))), []string{anchor}
		if anchor == "{{ $labels.alert }}" {
			anchors = slices.Concat(names, strings.Split(groups(`alert[=!]~"(.*?)"`, rule.Expr)[0], "|"))
		}
		for _, anchor := range anchors {
			if !slices.Contains(headings, anchor) {
				t.Errorf("%s: %s has no heading %s", rule.Alert, page, anchor)
			}
		}
	}
}

// A shippedQuery is PromQL that Feeder ships, with the labels that its result must have.
type shippedQuery struct {
	from, text string
	needs      []string
}

func shippedQueries(t *testing.T) (queries []shippedQuery) {
	t.Helper()
	add := func(least int, found []shippedQuery) {
		t.Helper()
		queries = append(queries, found...)
		if len(found) < least {
			t.Fatalf("only %d queries were found: %v", len(found), found)
		}
	}
	var rules, panels, examples []shippedQuery
	for _, rule := range alertRules(t) {
		rules = append(rules, shippedQuery{rule.Alert, rule.Expr, groups(`\$labels\.(\w+)`, fmt.Sprint(rule.Annotations))})
	}
	dashboard := readText(t, "../../../deploy/grafana/feeder.json")
	e2e.Equal(t, "the dashboard is JSON", json.Valid([]byte(dashboard)), true)
	variables := []string{"$__rate_interval", "5m"}
	for _, v := range gjson.Get(dashboard, `templating.list.#(type=="query")#`).Array() {
		variables = append(variables, "$"+v.Get("name").Str, v.Get("allValue").Str)
		parts := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(v.Get("query").Str)
		panels = append(panels, shippedQuery{"the variable " + v.Get("name").Str, parts[1], parts[2:]})
	}
	for _, panel := range gjson.Get(dashboard, "panels").Array() {
		for _, target := range panel.Get("targets").Array() {
			panels = append(panels, shippedQuery{panel.Get("title").Str, target.Get("expr").Str, groups(`{{(\w+)}}`, target.Get("legendFormat").Str)})
		}
	}
	for i := range panels {
		panels[i].text = strings.NewReplacer(variables...).Replace(panels[i].text)
	}
	pages, err := filepath.Glob("../../../docs/*.md")
	e2e.Must(t, err)
	below, err := filepath.Glob("../../../docs/*/*.md")
	e2e.Must(t, err)
	for _, page := range append(pages, below...) {
		for _, block := range groups("(?s)```promql\n(.*?)```", readText(t, page)) {
			for text := range strings.SplitSeq(block, "\n\n") {
				examples = append(examples, shippedQuery{page, text, nil})
			}
		}
	}
	add(10, rules)
	add(30, panels)
	add(5, examples)
	return queries
}

// A prometheus is the real server, which scrapes and judges by the shipped rules each second.
type prometheus struct {
	t   *testing.T
	url string
}

func startPrometheus(t *testing.T, jobs map[string]string) prometheus {
	t.Helper()
	rules, err := filepath.Abs("../../../deploy/prometheus/rules.yml")
	e2e.Must(t, err)
	dir, config := t.TempDir(), fmt.Sprintf("global: {scrape_interval: 1s, evaluation_interval: 1s}\nrule_files: [%q]\nscrape_configs:\n", rules)
	for job, address := range jobs {
		config += fmt.Sprintf("  - {job_name: %s, static_configs: [{targets: [%q]}]}\n", job, strings.TrimPrefix(address, "http://"))
	}
	e2e.Must(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600))
	var log e2e.Buffer
	cmd := exec.CommandContext(t.Context(), prometheusProgram(t, "prometheus"),
		"--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0", "--scrape.discovery-reload-interval=100ms")
	cmd.Dir, cmd.Stderr = dir, &log
	e2e.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	var address []string
	testwait.Until(t, "Prometheus is ready", func() bool {
		address = groups(`"Listening on".* address=(\S+)`, log.String())
		return len(address) > 0 && strings.Contains(log.String(), "Server is ready")
	})
	return prometheus{t, "http://" + address[0]}
}

func (p prometheus) ask(endpoint, parameter, value string) gjson.Result {
	p.t.Helper()
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodGet, p.url+"/api/v1/"+endpoint+"?"+url.Values{parameter: {value}}.Encode(), nil)
	e2e.Must(p.t, err)
	reply, err := http.DefaultClient.Do(request)
	e2e.Must(p.t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	e2e.Must(p.t, err)
	if reply.StatusCode != http.StatusOK {
		p.t.Fatalf("%s: %s", value, body)
	}
	return gjson.GetBytes(body, "data")
}

func (p prometheus) await(query string) {
	p.t.Helper()
	testwait.Until(p.t, "Prometheus has a result for "+query, func() bool { return len(p.ask("query", "query", query).Get("result").Array()) > 0 })
}

// labels returns those of a parsed expression's result. It complains of a selector that matches no real series,
// and of a label that is matched or grouped by where no series has it.
func (p prometheus) labels(node metricsql.Expr, complain func(string)) (labels []string) {
	within := func(nodes ...metricsql.Expr) {
		for _, child := range nodes {
			labels = append(labels, p.labels(child, complain)...)
		}
	}
	need := func(label string) {
		if !slices.Contains(labels, label) {
			complain(fmt.Sprintf("no label %s among %v", label, slices.Compact(slices.Sorted(slices.Values(labels)))))
		}
	}
	switch node := node.(type) {
	case *metricsql.MetricExpr:
		selector := string(node.AppendString(nil))
		for _, series := range p.ask("series", "match[]", selector).Array() {
			labels = append(labels, e2e.SortedKeys(series.Map())...)
		}
		if len(labels) == 0 {
			complain("no series matches " + selector)
			return nil
		}
		for _, filter := range slices.Concat(node.LabelFilterss...) {
			need(filter.Label)
		}
	case *metricsql.RollupExpr:
		within(node.Expr)
	case *metricsql.BinaryOpExpr:
		within(node.Left, node.Right)
	case *metricsql.FuncExpr:
		within(node.Args...)
		if node.Name == "histogram_quantile" {
			need("le")
		}
	case *metricsql.AggrFuncExpr:
		within(node.Args...)
		if node.Name != "topk" {
			for _, label := range node.Modifier.Args {
				need(label)
			}
			return node.Modifier.Args
		}
	}
	return labels
}

// complaints says all that is wrong with a query.
func (p prometheus) complaints(q shippedQuery) (all []string) {
	p.ask("query", "query", q.text)
	parsed, err := metricsql.Parse(q.text) // a superset of PromQL, which Prometheus has just accepted
	e2e.Must(p.t, err)
	labels := p.labels(parsed, func(complaint string) { all = append(all, q.from+": "+complaint) })
	for _, label := range q.needs {
		if !slices.Contains(labels, label) {
			all = append(all, fmt.Sprintf("%s: the result has no label %s", q.from, label))
		}
	}
	return all
}
