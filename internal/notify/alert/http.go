// Package alert sends alerts and pings: what each service takes, and how. It knows no
// store, and tries nothing again later. No error holds more of a URL than its scheme and host.
package alert

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"cb/internal/human"
)

// Refusal is an answer other than a 2xx.
type Refusal struct {
	Status     int
	RetryAfter time.Duration // 0 unless the receiver asked for a pause
}

func (r *Refusal) Error() string {
	return strings.TrimSpace(fmt.Sprint("status ", r.Status, " ", http.StatusText(r.Status)))
}

// isFinal reports whether an error says that the same request will never succeed.
func isFinal(err error) bool {
	r, refused := errors.AsType[*Refusal](err)
	return refused && r.Status/100 == 4 && r.Status != http.StatusRequestTimeout && r.Status != http.StatusTooManyRequests
}

// ErrNoAnswer is the error of a request whose time ran out.
var ErrNoAnswer = errors.New("no answer in time")

// transport is used without an http.Client, which would follow redirects and quote the
// URL in its errors.
var transport = sync.OnceValue(func() *http.Transport {
	return &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 64 << 10}
})

const userAgent = "cb" // Discord refuses a request without one

// request is a POST, unless get is set.
type request struct {
	url       url.URL
	get       bool
	header    http.Header
	given     http.Header // by the user, which wins over cb's own
	body      []byte
	wantsText bool // the body of a 2xx can say that it is no delivery
}

// answer is what came back. It is empty if nothing did.
type answer struct {
	header http.Header
	text   string // the start of the body of a 2xx, if the request wants it
}

// build gives the request as it is sent.
func (r *request) build(ctx context.Context) *http.Request {
	target := r.url
	target.User, target.Fragment, target.RawFragment = nil, "", ""
	req := (&http.Request{Method: http.MethodPost, URL: &target, Header: http.Header{"User-Agent": {userAgent}}}).WithContext(ctx)
	if r.get {
		req.Method = http.MethodGet
	} else if len(r.body) > 0 {
		req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(r.body)), int64(len(r.body))
	}
	if user := r.url.User; user != nil {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	maps.Copy(req.Header, r.header)
	maps.Copy(req.Header, r.given)
	req.Host = r.given.Get("Host") // net/http takes this one from nowhere else
	return req
}

// send makes one try.
func (r *request) send(ctx context.Context) (answer, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	response, err := transport().RoundTrip(r.build(ctx))
	if err != nil {
		return answer{}, explain(ctx, err)
	}
	defer response.Body.Close()
	a := answer{header: response.Header}
	if response.StatusCode/100 != 2 {
		return a, &Refusal{response.StatusCode, retryAfter(a.header.Get("Retry-After"))}
	}
	if r.wantsText { // a body that is slow or cut short does not undo the 2xx
		defer time.AfterFunc(500*time.Millisecond, cancel).Stop()
		text, _ := io.ReadAll(io.LimitReader(response.Body, 64))
		a.text = strings.TrimSpace(string(text))
	}
	return a, nil
}

func explain(ctx context.Context, err error) error {
	const limit = 200
	text, advice := err.Error(), ""
	switch _, isCertificate := errors.AsType[*tls.CertificateVerificationError](err); {
	case ctx.Err() != nil:
		return ErrNoAnswer
	case isCertificate:
		advice = " (SSL_CERT_FILE can name a file of certificates to trust)"
	case strings.Contains(text, "malformed"): // it quotes the answer, which can repeat the request
		return errors.New("the answer is not HTTP")
	}
	return errors.New(human.Head(text, limit) + advice)
}

// retryAfter reads seconds or a date, and gives 0 for anything else.
func retryAfter(header string) time.Duration {
	const longest = 7 * 24 * time.Hour
	if seconds, err := strconv.ParseFloat(header, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, longest.Seconds()) * float64(time.Second))
	}
	if at, err := http.ParseTime(header); err == nil {
		return min(max(time.Until(at), 0), longest)
	}
	return 0
}

// withPath adds to the path, in place of any slashes at its end.
func withPath(u url.URL, more string) url.URL {
	u.RawPath = strings.TrimRight(u.EscapedPath(), "/") + more
	u.Path, _ = url.PathUnescape(u.RawPath) // an escaped path always unescapes
	return u
}

// withQuery sets parameters, given as names and values, and leaves the others as they were written.
func withQuery(u url.URL, pairs ...string) url.URL {
	var kept, added []string
	replaced := map[string]bool{}
	for i := 0; i < len(pairs); i += 2 {
		replaced[pairs[i]], added = true, append(added, pairs[i]+"="+url.QueryEscape(pairs[i+1]))
	}
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		if name, _, _ := strings.Cut(pair, "="); pair != "" && !replaced[name] {
			kept = append(kept, pair)
		}
	}
	u.RawQuery = strings.Join(append(kept, added...), "&")
	return u
}
