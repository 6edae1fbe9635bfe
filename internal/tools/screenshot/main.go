// Screenshot makes the README's picture of a report. It needs chromium.
//
//	go run ./internal/tools/screenshot docs/report.png
package main

import (
	"errors"
	"log"
	"os"
	"strings"
	"time"

	"cb/internal/breaker"
	"cb/internal/test/testbed/browser"
	"cb/internal/test/testbed/example"
	"cb/internal/view/page"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: screenshot FILE")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(file string) error {
	const days = 30
	now := time.Date(2027, 3, 29, 7, 0, 0, 0, time.UTC)
	time.Local = time.UTC
	var html strings.Builder
	p := page.New(&html, "")
	for _, c := range example.Jobs(days, now) {
		if err := p.Add(c.Summary(breaker.DateOf(now)-days, now)); err != nil {
			return err
		}
	}
	if err := p.Close(); err != nil {
		return err
	}

	b, err := browser.Start()
	if err != nil {
		return err
	}
	defer b.Close()
	const width = 1120
	if err := errors.Join(b.Resize(width, 800, "light"), b.Open(html.String())); err != nil {
		return err
	}
	height, err := browser.Evaluate[int64](b, `Math.round(document.querySelector(".circuit").getBoundingClientRect().bottom) + 15`)
	if err := errors.Join(err, b.Resize(width, height, "light")); err != nil {
		return err
	}
	picture, err := b.Screenshot()
	if err != nil {
		return err
	}
	return os.WriteFile(file, picture, 0o644)
}
