// Package browser shows a page in Chromium, for tests and for the README's picture.
// Nothing in the product imports it.
package browser

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"sync"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
)

// Browser is a Chromium with one tab, and a server on loopback for its pages.
type Browser struct {
	tab    context.Context
	stop   context.CancelFunc
	server *httptest.Server

	mu       sync.Mutex
	page     string
	requests []string
}

// Start starts the chromium on PATH. If there is none, the error is exec.ErrNotFound.
func Start() (*Browser, error) {
	program, err := exec.LookPath("chromium")
	if err != nil {
		return nil, err
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	for _, flag := range []string{"disable-gpu", "disable-quic", "disable-background-networking", "disable-component-update", "disable-sync", "hide-scrollbars"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	options = append(options, chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))

	b := &Browser{}
	b.tab, b.stop = chromedp.NewExecAllocator(context.Background(), options...)
	b.tab, _ = chromedp.NewContext(b.tab) // it ends with the allocator
	b.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		b.mu.Lock()
		defer b.mu.Unlock()
		w.Header().Set("Content-Type", "text/html") // the page must name its own charset, as in a file
		_, _ = io.WriteString(w, b.page)
	}))
	err = chromedp.Listen(b.tab, func(event any) {
		if sent, ok := event.(*network.EventRequestWillBeSent); ok {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.requests = append(b.requests, sent.Request.URL)
		}
	})
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Close ends the browser and the server.
func (b *Browser) Close() {
	_ = chromedp.Cancel(b.tab) // stop kills what this leaves
	b.stop()
	b.server.Close()
}

// Open shows a page.
func (b *Browser) Open(page string) error {
	b.mu.Lock()
	b.page, b.requests = page, nil
	b.mu.Unlock()
	return chromedp.Do(b.tab, chromedp.Navigate(b.URL()))
}

// URL is the page's own address.
func (b *Browser) URL() string { return b.server.URL + "/" }

// Requests lists what the tab has asked for since Open, which includes the page itself.
func (b *Browser) Requests() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.requests)
}

// Resize sets the window's size in pixels, and the colour scheme: light or dark.
func (b *Browser) Resize(width, height int64, scheme string) error {
	_, err := chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	if err != nil {
		return err
	}
	return chromedp.Do(b.tab, chromedp.EmulateViewport(width, height))
}

// Screenshot gives what the window shows, as a PNG.
func (b *Browser) Screenshot() ([]byte, error) {
	return chromedp.Run(b.tab, chromedp.CaptureScreenshot())
}

// Evaluate gives the value of an expression of JavaScript in the page.
func Evaluate[T any](b *Browser, expression string) (T, error) {
	return chromedp.Run(b.tab, chromedp.Evaluate[T](expression))
}
