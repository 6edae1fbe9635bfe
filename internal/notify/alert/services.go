package alert

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"mime"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"cb/internal/breaker"
	"cb/internal/human"
	"cb/internal/notify/destination"
	"cb/internal/view/report"
)

// The most bytes of text for each service. ntfy takes more as a file, Slack splits it
// and with it the code block, and Discord refuses it.
const (
	ntfyLimit    = 4000
	slackLimit   = 3800
	discordLimit = 2000
)

// webhookJSON is the body for a plain URL. The field names are a promise to receivers.
type webhookJSON struct {
	ID       string        `json:"id"`
	Event    string        `json:"event"`
	Circuit  string        `json:"circuit"`
	State    breaker.State `json:"state"`
	Reason   *string       `json:"reason"`
	Host     string        `json:"host"`
	Time     string        `json:"time"`
	ExitCode *int          `json:"exit_code"`
	Failures int           `json:"failures"`
	Skipped  int           `json:"skipped"`
	RetryAt  *string       `json:"retry_at"`
	Output   *string       `json:"output"`
	Text     string        `json:"text"`
}

// Post makes one try at delivering an alert to the destination's URL.
func Post(ctx context.Context, d *destination.Destination, circuit string, a *breaker.Alert) error {
	if d.Problem != nil {
		return d.Problem
	}
	r, err := newRequest(d, circuit, a)
	if err != nil {
		return err
	}
	answer, err := r.send(ctx)
	if refusal, refused := errors.AsType[*Refusal](err); refused && d.Service == destination.Discord && !strings.Contains(d.URL.Path, "/api/v") {
		refusal.RetryAfter = discordPause(answer.header)
	}
	return err
}

// discordPause reads the pause that Discord asks for at a URL with no version. There its API can
// give Retry-After in milliseconds, as it surely does if that is above a webhook's limit of a
// minute. A ban by the proxy in front of the API is in seconds, and has no X-RateLimit headers.
func discordPause(header http.Header) time.Duration {
	if pause := retryAfter(header.Get("X-RateLimit-Reset-After")); pause > 0 {
		return pause
	}
	fromAPI := header.Get("X-RateLimit-Scope") != "" || header.Get("X-RateLimit-Global") != ""
	if number, _ := strconv.Atoi(header.Get("Retry-After")); fromAPI && number > 60 {
		return retryAfter(strconv.Itoa(number/1000 + 1))
	}
	return retryAfter(header.Get("Retry-After"))
}

// IsFinal reports whether the error of a try says that an alert of that age will never be taken.
// A webhook or ntfy is often behind a proxy, which answers 404 while its service restarts.
func IsFinal(d *destination.Destination, err error, age time.Duration) bool {
	refusal, refused := errors.AsType[*Refusal](err)
	if refused && refusal.Status == http.StatusNotFound && (d.Service == "" || d.Service == destination.Ntfy) {
		return age >= time.Hour
	}
	return isFinal(err)
}

// newRequest puts an alert into the form that the destination's service takes.
func newRequest(d *destination.Destination, circuit string, a *breaker.Alert) (r *request, err error) {
	m := report.Alert(circuit, a)
	r = &request{url: *d.URL, given: d.Header, header: http.Header{"Content-Type": {"application/json"}}}
	switch d.Service {
	case destination.Ntfy:
		r.url = withPath(r.url, "") // ntfy finds no topic that ends in a slash
		r.header = http.Header{"Content-Type": {"text/plain; charset=utf-8"}, "Title": {ntfyTitle(m.Title)}, "Priority": ntfyPriority(&d.Endpoint, a.Event)}
		r.body = []byte(fit(m, ntfyLimit, report.Message.Body))
	case destination.Slack:
		escape := slackEscapes(&d.Endpoint).Replace
		r.body, err = json.Marshal(map[string]any{"text": fit(m, slackLimit, func(m report.Message) string { return escape(chatText(m)) })})
	case destination.Discord:
		r.url = withQuery(r.url, "wait", "true") // or a message that was not saved gives no error
		r.body, err = json.Marshal(map[string]any{"content": fit(m, discordLimit, chatText), "allowed_mentions": map[string]any{"parse": []string{}}})
	default:
		r.body, err = json.Marshal(webhookJSON{
			ID: a.ID, Event: a.Event, Circuit: circuit, State: a.State, Reason: report.OrNull(a.Reason), Host: a.Host,
			Time: human.Stamp(a.Time), ExitCode: report.OnlyIf(a.Ran, a.ExitCode), Failures: a.Failures, Skipped: a.Skipped,
			RetryAt: report.OrNull(human.Stamp(a.RetryAt)), Output: report.OrNull(a.LastError), Text: m.String(),
		})
	}
	return r, err
}

// Variables tell the destination's command about an alert.
func Variables(circuit string, a *breaker.Alert) []string {
	return append(report.Variables(circuit, &a.Facts), "CB_EVENT="+a.Event, "CB_ALERT_ID="+a.ID, "CB_TEXT="+report.Alert(circuit, a).String())
}

// ntfyTitle encodes a title that is not ASCII. ntfy decodes whatever looks encoded, so that is encoded too.
func ntfyTitle(title string) string {
	if strings.Contains(title, "=?") {
		return "=?utf-8?b?" + base64.StdEncoding.EncodeToString([]byte(title)) + "?="
	}
	return mime.BEncoding.Encode("utf-8", title)
}

// ntfyPriority gives no header if the URL has a priority, by any of its names, since ours would win.
func ntfyPriority(e *destination.Endpoint, event string) []string {
	for _, name := range []string{"x-priority", "priority", "prio", "p"} {
		if e.URL.Query().Get(name) != "" || e.Header.Get(name) != "" {
			return nil
		}
	}
	if event == breaker.EventOpened || event == breaker.EventOverdue {
		return []string{"high"}
	}
	return []string{"default"}
}

// slackEscapes keep text from being read as a mention or a link. Mattermost, whose webhooks end
// in /hooks/KEY, would show Slack's escapes as they are. It rewrites <!here> and <@user> even in code.
func slackEscapes(e *destination.Endpoint) *strings.Replacer {
	if path.Base(path.Dir(path.Clean(e.URL.Path))) == "hooks" {
		return strings.NewReplacer("<!", "<"+noWidth+"!", "<@", "<"+noWidth+"@")
	}
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
}

// noWidth is a space that does not show.
const noWidth = "\u200b"

// chatText puts all of a message into code, where no service reads markup or mentions.
// A space of no width keeps backticks from ending the block.
func chatText(m report.Message) string {
	title := strings.NewReplacer("`", "'", "@", "@"+noWidth).Replace(m.Title)
	body := m.Body()
	if strings.Contains(body, "``") || strings.Contains(body, "~~~") {
		body = strings.NewReplacer("`", "`"+noWidth, "~", "~"+noWidth).Replace(body)
	}
	return "`" + title + "`\n```\n" + body + "\n```"
}

// fit renders a message within a limit. It gives up the start of the output first, and
// then the ends of the other parts.
func fit(m report.Message, limit int, render func(report.Message) string) string {
	const ellipsis = "…"
	for {
		text := render(m)
		step := (len(text)-limit)/5 + len(ellipsis) + 1 // an escape can be five times as long as its character
		switch {
		case len(text) <= limit:
			return text
		case len(m.Output) > step:
			m.Output = ellipsis + human.Tail(m.Output, len(m.Output)-step)
		case m.Output != "":
			m.Output = ""
		default:
			longest := &m.Details
			for _, part := range []*string{&m.Further, &m.Title} {
				if len(*part) > len(*longest) {
					longest = part
				}
			}
			*longest = human.Head(*longest, max(len(*longest)-step-utf8.UTFMax, 0)) + ellipsis
		}
	}
}
