package operations

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"feeder/internal/localstack/stacktest"
	"feeder/internal/localstack/testwait"
	"feeder/test/e2e"
)

// A browser is one tab of headless Chromium. It is driven by the DevTools protocol over a pipe, as the few calls
// needed are not worth the time that a generated client takes to compile.
type browser struct {
	t *testing.T
	// site is the console's URL, and the only place from which a page may load anything.
	site string

	commands, answers *os.File
	reader            *bufio.Reader
	log               e2e.Buffer
	session           string
	calls             int64
	// requested has every URL that the tab asked for, and complaints what it was refused, since the last inspection.
	requested, complaints []string
}

func chromium(t *testing.T) string {
	t.Helper()
	for _, name := range []string{cmp.Or(os.Getenv("FEEDER_TEST_CHROMIUM"), "chromium"), "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	stacktest.Skip(t, "there is no chromium on PATH, and FEEDER_TEST_CHROMIUM names none")
	return ""
}

func newBrowser(t *testing.T, site string) *browser {
	t.Helper()
	flags := []string{
		"--headless", "--disable-gpu", "--disable-dev-shm-usage", "--remote-debugging-pipe", "--user-data-dir=" + t.TempDir(),
		// It must reach no other host, also not on its own account.
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-extensions",
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox") // as root it does not start otherwise
	}
	theirIn, commands, err := os.Pipe()
	e2e.Must(t, err)
	defer theirIn.Close()
	answers, theirOut, err := os.Pipe()
	e2e.Must(t, err)
	defer theirOut.Close()
	b := &browser{t: t, site: site, commands: commands, answers: answers, reader: bufio.NewReader(answers)}

	ctx, stop := context.WithCancel(context.WithoutCancel(t.Context()))
	cmd := exec.CommandContext(ctx, chromium(t), flags...)
	cmd.ExtraFiles, cmd.Stderr, cmd.SysProcAttr = []*os.File{theirIn, theirOut}, &b.log, &syscall.SysProcAttr{Setpgid: true}
	// It quits when its pipe closes. Wait also waits for its children, which share its standard error and write to the profile.
	cmd.Cancel, cmd.WaitDelay = commands.Close, time.Minute
	t.Cleanup(func() {
		stop()
		_, _ = cmd.Wait(), answers.Close()
	})
	e2e.Must(t, cmd.Start())

	tab := b.call("Target.createTarget", `{"url":"about:blank"}`).Get("targetId").Raw
	b.session = b.call("Target.attachToTarget", `{"flatten":true,"targetId":`+tab+`}`).Get("sessionId").Raw
	b.call("Network.enable", "{}")
	b.call("Log.enable", "{}")
	b.resize(1280)
	return b
}

func (b *browser) call(method, params string) gjson.Result {
	b.t.Helper()
	answer := b.try(method, params)
	if answer.Get("error").Exists() || answer.Get("result.exceptionDetails").Exists() {
		b.t.Fatalf("%s %s: %s", method, params, answer.Raw)
	}
	return answer.Get("result")
}

func (b *browser) try(method, params string) gjson.Result {
	b.t.Helper()
	b.calls++
	if b.session != "" {
		params += `,"sessionId":` + b.session
	}
	_, err := fmt.Fprintf(b.commands, `{"id":%d,"method":%q,"params":%s}`+"\x00", b.calls, method, params)
	e2e.Must(b.t, err)
	e2e.Must(b.t, b.answers.SetReadDeadline(time.Now().Add(testwait.Timeout)))
	for {
		text, err := b.reader.ReadString(0)
		if err != nil {
			b.t.Fatalf("Chromium did not answer %s: %v\n%s", method, err, &b.log)
		}
		switch message := gjson.Parse(strings.TrimSuffix(text, "\x00")); {
		case message.Get("id").Int() == b.calls:
			return message
		case message.Get("method").Str == "Network.requestWillBeSent":
			b.requested = append(b.requested, message.Get("params.request.url").Str)
		case message.Get("params.entry.source").Str == "security":
			b.complaints = append(b.complaints, message.Get("params.entry.text").Str)
		}
	}
}

func literal(text string) string {
	quoted, _ := json.Marshal(text) // a string cannot fail
	return string(quoted)
}

func evaluation(script string) string {
	return `{"returnByValue":true,"expression":` + literal(script) + `}`
}

func (b *browser) eval(script string) gjson.Result {
	b.t.Helper()
	return b.call("Runtime.evaluate", evaluation(script)).Get("result.value")
}

func (b *browser) resize(width int) {
	b.t.Helper()
	b.call("Emulation.setDeviceMetricsOverride", fmt.Sprintf(`{"width":%d,"height":800,"deviceScaleFactor":1,"mobile":false}`, width))
}

// open shows a page, with its refreshing paused so that it holds still.
func (b *browser) open(path string) {
	b.t.Helper()
	joint := "?"
	if strings.Contains(path, "?") {
		joint = "&"
	}
	b.leave(func() { b.call("Page.navigate", `{"url":`+literal(b.site+path+joint+"paused=1")+`}`) })
}

// click follows a link to a page that does not refresh, or sends a form.
func (b *browser) click(selector string) {
	b.t.Helper()
	b.leave(func() {
		b.try("Runtime.evaluate", evaluation(`document.querySelector(`+literal(selector)+`).dispatchEvent(new MouseEvent("click", {bubbles: true}))`))
	})
}

func (b *browser) fill(name, value string) {
	b.t.Helper()
	b.eval(`document.querySelector("[name=` + name + `]").value = ` + literal(value))
}

// leave waits for the page that act leads to, and holds it to what is true of every page.
func (b *browser) leave(act func()) {
	b.t.Helper()
	b.eval("window.left = true")
	act()
	testwait.Until(b.t, "the next page has loaded", func() bool {
		// It fails while one document gives way to the next.
		return b.try("Runtime.evaluate", evaluation(`!window.left && document.readyState == "complete"`)).Get("result.result.value").Bool()
	})
	page := b.eval("location.href").Str
	e2e.Equal(b.t, page+": is styled", b.eval(`getComputedStyle(document.querySelector("main")).display`).Str, "grid")
	e2e.Equal(b.t, page+": elements made of data", b.all("script, .injected, [onerror]", "outerHTML"), nil)
	e2e.Equal(b.t, page+": is wider than the window", b.eval("document.documentElement.scrollWidth > innerWidth").Bool(), false)
	e2e.Equal(b.t, page+": refused by its own policy", b.complaints, nil)
	e2e.Equal(b.t, page+": requests were seen", len(b.requested) > 0, true)
	for _, url := range b.requested {
		e2e.Equal(b.t, url+" is the console's", strings.HasPrefix(url, b.site+"/"), true)
	}
	b.requested = nil
}

// all returns a property or a call of each element that matches.
func (b *browser) all(selector, property string) (values []string) {
	b.t.Helper()
	for _, value := range b.eval(`[...document.querySelectorAll(` + literal(selector) + `)].map(e => e.` + property + `)`).Array() {
		values = append(values, value.String())
	}
	return values
}

// text returns what a reader sees in the elements that match, with each run of white space as one space.
func (b *browser) text(selector string) string {
	b.t.Helper()
	return strings.Join(strings.Fields(strings.Join(b.all(selector, "innerText"), " ")), " ")
}

func (b *browser) shows(selector string, parts ...string) {
	b.t.Helper()
	e2e.Contains(b.t, b.text(selector), parts...)
}

// snap saves a picture of the whole page, if FEEDER_TEST_SCREENSHOTS names a folder.
func (b *browser) snap(name string) {
	b.t.Helper()
	dir := os.Getenv("FEEDER_TEST_SCREENSHOTS")
	if dir == "" {
		return
	}
	clip := b.eval(`({x: 0, y: 0, width: innerWidth, height: document.body.scrollHeight, scale: 1})`).Raw
	var picture struct{ Data []byte }
	e2e.Must(b.t, json.Unmarshal([]byte(b.call("Page.captureScreenshot", `{"captureBeyondViewport":true,"clip":`+clip+`}`).Raw), &picture))
	e2e.Must(b.t, os.WriteFile(filepath.Join(dir, name+".png"), picture.Data, 0o600))
}
