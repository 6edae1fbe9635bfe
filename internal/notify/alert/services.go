package alert

import (
	"context"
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
// and with it the code block, and Discord refuses it. Mail programs hide the end of a long mail.
const (
	ntfyLimit    = 4000
	slackLimit   = 3800
	discordLimit = 2000
	mailLimit    = 100_000
)

// webhookJSON is the body for a plain URL. The field names are a promise to receivers.
type webhookJSON struct {
	ID       string  `json:"id"`
	Event    string  `json:"event"`
	Circuit  *string `json:"circuit"`
	Owner    *string `json:"owner"`
	State    *string `json:"state"`
	Reason   *string `json:"reason"`
	Host     string  `json:"host"`
	Time     string  `json:"time"`
	ExitCode *int    `json:"exit_code"`
	Failures int     `json:"failures"`
	Skipped  int     `json:"skipped"`
	RetryAt  *string `json:"retry_at"`
	Output   *string `json:"output"`
	Text     string  `json:"text"`
}

// message is what people get, about one alert or several.
type message struct {
	report.Message
	urgent  bool
	id      string   // the same for each try
	threads []string // see the function of that name
}

func newMessage(circuit string, a *breaker.Alert) *message {
	return &message{Message: report.Alert(circuit, a), urgent: isUrgent(a), id: a.ID + " " + circuit, threads: threads(circuit, a)}
}

func isUrgent(a *breaker.Alert) bool {
	return a.Event == breaker.EventOpened || a.Event == breaker.EventOverdue || a.Event == breaker.EventTrouble
}

// Post makes one try at delivering an alert to the destination's URL.
func Post(ctx context.Context, d *destination.Destination, circuit string, a *breaker.Alert) error {
	if d.Problem != nil {
		return d.Problem
	}
	if d.IsForPeople() {
		return newMessage(circuit, a).send(ctx, d)
	}
	r, err := webhookRequest(d, circuit, a)
	if err == nil {
		_, err = r.send(ctx)
	}
	return err
}

// send makes one try at a destination that is for people.
func (m *message) send(ctx context.Context, d *destination.Destination) error {
	if d.Service == destination.Mail {
		return newSubmission(d, m).send(ctx)
	}
	r, err := m.request(d)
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
	if refusal, refused := errors.AsType[*mailRefusal](err); refused {
		return refusal.isFinal(age)
	}
	refusal, refused := errors.AsType[*Refusal](err)
	if refused && refusal.Status == http.StatusNotFound && (d.Service == "" || d.Service == destination.Ntfy) {
		return age >= time.Hour
	}
	return isFinal(err)
}

func jsonRequest(d *destination.Destination, value any) (*request, error) {
	body, err := json.Marshal(value)
	return &request{url: *d.URL, given: d.Header, header: http.Header{"Content-Type": {"application/json"}}, body: body}, err
}

func webhookRequest(d *destination.Destination, circuit string, a *breaker.Alert) (*request, error) {
	return jsonRequest(d, webhookJSON{
		ID: a.ID, Event: a.Event, Circuit: report.OrNull(report.CircuitOf(circuit, a)), Owner: report.OrNull(a.Job.Owner),
		State: report.OrNull(string(a.State)), Reason: report.OrNull(a.Reason), Host: a.Host,
		Time: human.Stamp(a.Time), ExitCode: report.OnlyIf(a.Ran, a.ExitCode), Failures: a.Failures, Skipped: a.Skipped,
		RetryAt: report.OrNull(human.Stamp(a.RetryAt)), Output: report.OrNull(a.LastError), Text: report.Alert(circuit, a).String(),
	})
}

// layout says how a service for people shows a message, and how many bytes of that it takes.
func layout(d *destination.Destination) (limit int, render func(report.Message) string) {
	switch d.Service {
	case destination.Ntfy:
		return ntfyLimit, report.Message.Body
	case destination.Slack:
		escape := slackEscapes(&d.Endpoint).Replace
		return slackLimit, func(m report.Message) string { return escape(chatText(m)) }
	case destination.Discord:
		return discordLimit, chatText
	}
	return mailLimit, report.Message.String
}

// textFor gives the message as the destination's service shows it, cut to fit.
func (m *message) textFor(d *destination.Destination) string {
	limit, render := layout(d)
	return fit(m.Message, limit, render)
}

// request puts the message into the form that ntfy, Slack or Discord takes.
func (m *message) request(d *destination.Destination) (*request, error) {
	switch text := m.textFor(d); d.Service {
	case destination.Slack:
		return jsonRequest(d, map[string]any{"text": text})
	case destination.Discord:
		r, err := jsonRequest(d, map[string]any{"content": text, "allowed_mentions": map[string]any{"parse": []string{}}})
		r.url = withQuery(r.url, "wait", "true") // or a message that was not saved gives no error
		return r, err
	default:
		header := http.Header{"Content-Type": {"text/plain; charset=utf-8"}, "Title": {ntfyTitle(m.Title)}, "Priority": ntfyPriority(&d.Endpoint, m.urgent)}
		topic := withPath(*d.URL, "") // ntfy finds none that ends in a slash
		return &request{url: topic, given: d.Header, header: header, body: []byte(text)}, nil
	}
}

// Variables tell the destination's command about an alert.
func Variables(circuit string, a *breaker.Alert) []string {
	return append(report.Variables(report.CircuitOf(circuit, a), &a.Facts), "CB_EVENT="+a.Event, "CB_ALERT_ID="+a.ID, "CB_TEXT="+report.Alert(circuit, a).String())
}

// ntfyTitle encodes a title that is not ASCII. ntfy decodes whatever looks encoded, so that is encoded too.
func ntfyTitle(title string) string {
	if strings.Contains(title, "=?") {
		return encodedWord(title)
	}
	return mime.BEncoding.Encode("utf-8", title)
}

// ntfyPriority gives no header if the URL has a priority, by any of its names, since ours would win.
func ntfyPriority(e *destination.Endpoint, urgent bool) []string {
	for _, name := range []string{"x-priority", "priority", "prio", "p"} {
		if e.URL.Query().Get(name) != "" || e.Header.Get(name) != "" {
			return nil
		}
	}
	if urgent {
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
