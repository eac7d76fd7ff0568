// Package console_test uses the console as a person would, in headless Chromium.
package console_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/accessibility"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

var shots = flag.String("shots", "", "save a screenshot of each page that is inspected in this folder")

const patience = time.Minute // only a failing test waits this long

// A tab is a browser with one page open. A step that fails ends the test, and
// so does an uncaught exception or a breach of the content policy.
type tab struct {
	t   *testing.T
	ctx context.Context
	url string // of the server

	mu       sync.Mutex
	requests []string // each one's method and URI
	breaches bool     // whether the test provokes them
}

// open serves h on loopback, and shows its console.
func open(t *testing.T, h http.Handler) *tab {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("the console's tests need chromium on PATH")
	}
	b := &tab{t: t}
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b.mu.Lock()
		b.requests = append(b.requests, r.Method+" "+r.RequestURI)
		b.mu.Unlock()
		h.ServeHTTP(w, r)
	}))
	t.Cleanup(web.Close)

	// chromedp's defaults turn off background networking, and the sandbox only for root.
	ctx, stop := chromedp.NewContext(context.Background(), chromedp.WithAllocatorOptions(
		chromedp.ExecPath(program), chromedp.StartTimeout(patience), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")))
	b.ctx, b.url = ctx, web.URL
	messages := chromedp.Console(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for m, err := range messages {
			b.mu.Lock()
			if err == nil && !b.breaches && (m.Type == chromedp.ConsoleException || m.Type == chromedp.ConsoleError && m.Source != "network") {
				t.Errorf("the browser reports: %v", m)
			}
			b.mu.Unlock()
		}
	})
	t.Cleanup(func() { stop(); watching.Wait() })
	b.do(chromedp.Navigate(b.url + "/ui"))
	return b
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatal(err)
	}
	return result
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	run(b, chromedp.Steps(steps...))
}

// eval returns the value of a script, each of whose verbs is an argument as a literal.
func eval[T any](b *tab, script string, args ...any) T {
	b.t.Helper()
	for i, arg := range args {
		args[i], _ = json.Marshal(arg) // strings and numbers
	}
	return run(b, chromedp.Evaluate[T](fmt.Sprintf(script, args...), chromedp.EvalAwaitPromise))
}

func (b *tab) text() string {
	b.t.Helper()
	return strings.Join(strings.Fields(eval[string](b, `document.getElementById("app").innerText`)), " ")
}

func (b *tab) until(what string, holds func() bool) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting for %s; the page says: %s", what, b.text())
		}
	}
}

// see waits until the page has each of texts.
func (b *tab) see(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(fmt.Sprintf("%q", text), func() bool { return strings.Contains(b.text(), text) })
	}
}

func (b *tab) lacks(texts ...string) {
	b.t.Helper()
	page := b.text()
	for _, text := range texts {
		if strings.Contains(page, text) {
			b.t.Errorf("the page has %q: %s", text, page)
		}
	}
}

// focus moves to the last control whose text or label begins with name, which
// Tab must be able to reach, once nothing is loading. A name that begins with
// "menu: " is a page's.
func (b *tab) focus(name string) {
	b.t.Helper()
	controls := "a, button, input, select, summary"
	if page, ok := strings.CutPrefix(name, "menu: "); ok {
		name, controls = page, "nav a"
	}
	b.until("the control "+name, func() bool {
		return eval[bool](b, `{
			const controls = [...(document.querySelector("dialog") ?? document).querySelectorAll(%s)];
			const control = document.querySelector("[aria-busy]") ? undefined : controls.findLast((c) => c.tabIndex >= 0 && (c.labels?.[0] ?? c).textContent.startsWith(%s));
			control?.focus();
			control?.select?.();
			document.activeElement === control;
		}`, controls, name)
	})
}

func (b *tab) press(name string) {
	b.t.Helper()
	b.focus(name)
	b.do(chromedp.KeyEvent(kb.Enter))
}

// fill gives a field a value. Typing each character would take most of the tests' time.
func (b *tab) fill(label, value string) {
	b.t.Helper()
	b.focus(label)
	eval[string](b, `document.activeElement.value = %s`, value)
}

func (b *tab) signIn(key string) {
	b.t.Helper()
	b.fill("Key or token", key)
	b.do(chromedp.KeyEvent(kb.Enter))
	b.see("Signed in as")
}

// visit follows a link within the console.
func (b *tab) visit(fragment string) {
	b.t.Helper()
	eval[bool](b, `new Promise((done) => { addEventListener("hashchange", () => done(true)); location.hash = %s })`, fragment)
}

func (b *tab) sent() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Join(b.requests, "\n")
}

func (b *tab) expectBreaches() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.breaches = true
}

// inspect checks what every page must get right: a screen reader can name each
// control, no gap in a reply shows through, and a narrow window has room for it.
func (b *tab) inspect(name string) {
	b.t.Helper()
	b.until("the page to load", func() bool { return eval[bool](b, `!document.querySelector("[aria-busy]")`) })
	b.lacks("undefined", "NaN", "[object", "Invalid Date")
	tree, err := chromedp.Call(b.ctx, accessibility.GetFullAXTree, accessibility.GetFullAXTreeParams{})
	if err != nil {
		b.t.Fatal(err)
	}
	for _, node := range tree.Nodes {
		if node.Ignored || node.Role == nil {
			continue
		}
		switch role := strings.Trim(string(node.Role.Value), `"`); role {
		case "button", "link", "textbox", "spinbutton", "combobox", "checkbox", "table", "dialog", "progressbar", "heading":
			if node.Name == nil || string(node.Name.Value) == `""` {
				b.t.Errorf("%s: a %s has no name", name, role)
			}
		}
	}
	b.do(chromedp.EmulateViewport(360, 740))
	if over := eval[int](b, `document.documentElement.scrollWidth - document.documentElement.clientWidth`); over > 0 {
		b.t.Errorf("%s is %d pixels too wide for a narrow window", name, over)
	}
	b.shoot(name+"-narrow", "light")
	b.do(chromedp.EmulateViewport(1280, 900))
	b.shoot(name+"-dark", "dark")
	b.shoot(name+"-light", "light")
}

func (b *tab) shoot(name, scheme string) {
	b.t.Helper()
	if *shots == "" {
		return
	}
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		b.t.Fatal(err)
	}
	eval[bool](b, `scrollTo(0, 0), true`)
	if err := os.WriteFile(filepath.Join(*shots, name+".png"), run(b, chromedp.FullScreenshot(100)), 0o644); err != nil {
		b.t.Fatal(err)
	}
}
