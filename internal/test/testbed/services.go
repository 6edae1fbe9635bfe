package testbed

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Service stands in for one that tests cannot run. It says what the real one would refuse or
// misread in a request, going by that service's documentation.
type Service func(*Received) error

// Enforcing answers 400 to whatever the service objects to, and fails the test.
func Enforcing(t testing.TB, service Service) Answer {
	return func(_ http.ResponseWriter, r *Received) int {
		if err := service(r); err != nil {
			t.Errorf("%s %s: %v\n%s", r.Method, r.URL, err, r.Text)
			return http.StatusBadRequest
		}
		return http.StatusOK
	}
}

func postedJSON(r *Received, into any) error {
	if r.Method != http.MethodPost || r.Header.Get("Content-Type") != "application/json" || !utf8.ValidString(r.Text) {
		return errors.New("not a POST of JSON")
	}
	return json.Unmarshal([]byte(r.Text), into)
}

var (
	slackEscape  = regexp.MustCompile(`&(amp|lt|gt);`)
	codeBlock    = regexp.MustCompile("(?s)```.*?```")
	encodedWords = regexp.MustCompile(`^(=\?utf-8\?b\?[\w+/=]+\?= ?)+$`)
	mention      = regexp.MustCompile(`@\w`)
	pingPath     = regexp.MustCompile(`^(/[\w-]+)+/?$`)
	uuid         = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

// Slack is an incoming webhook of Slack.
func Slack(r *Received) error {
	text, err := chatMessage(r)
	if err == nil && strings.ContainsAny(slackEscape.ReplaceAllString(text, ""), "&<>") {
		return errors.New("an &, < or > is not escaped")
	}
	return err
}

// Mattermost is an incoming webhook of Mattermost.
func Mattermost(r *Received) error {
	switch text, err := chatMessage(r); {
	case err != nil:
		return err
	case slackEscape.MatchString(text):
		return errors.New("an escape would show as it is")
	case strings.Contains(text, "<!") || strings.Contains(text, "<@"):
		return errors.New("a mention in Slack's form would be rewritten")
	}
	return nil
}

func chatMessage(r *Received) (text string, _ error) {
	var m struct{ Text string }
	switch err := postedJSON(r, &m); {
	case err != nil:
		return "", err
	case m.Text == "" || utf8.RuneCountInString(m.Text) > 16_383:
		return "", errors.New("the text is empty, or would be split")
	case mention.MatchString(codeBlock.ReplaceAllString(m.Text, "")):
		return "", errors.New("a mention is outside a code block")
	}
	return m.Text, nil
}

// NtfyTopic is a topic of ntfy with the default limits, for tests that cannot wait for the real one.
func NtfyTopic(r *Received) error {
	title, query := r.Header.Get("Title"), r.URL.Query()
	switch {
	case r.Text == "" || len(r.Text) > 4096 || !utf8.ValidString(r.Text):
		return errors.New("the body would be taken for a file")
	case title == "" || strings.ContainsFunc(title, func(r rune) bool { return r > unicode.MaxASCII || unicode.IsControl(r) }):
		return errors.New("the title is not fit for a header")
	case strings.Contains(title, "=?") && !encodedWords.MatchString(title):
		return errors.New("a part of the title would be decoded")
	case r.Header.Get("Priority") != "" && (query.Has("x-priority") || query.Has("priority") || query.Has("prio") || query.Has("p")):
		return errors.New("the header would win over the URL's priority")
	}
	return nil
}

// Discord is a webhook of Discord.
func Discord(r *Received) error {
	var m struct {
		Content  string
		Mentions struct{ Parse []string } `json:"allowed_mentions"`
	}
	switch err := postedJSON(r, &m); {
	case err != nil:
		return err
	case m.Content == "" || len(utf16.Encode([]rune(m.Content))) > 2000:
		return errors.New("the content is empty or too long")
	case m.Mentions.Parse == nil || len(m.Mentions.Parse) > 0:
		return errors.New("mentions are allowed")
	case r.UserAgent() == "":
		return errors.New("there is no User-Agent")
	case r.URL.Query().Get("wait") != "true":
		return errors.New("a message that is not saved would give no error")
	}
	return nil
}

// Healthchecks takes pings.
func Healthchecks(r *Received) error {
	switch rid := r.URL.Query()["rid"]; {
	case r.Method != http.MethodPost || !pingPath.MatchString(r.URL.Path):
		return errors.New("not a POST to a check")
	case len(rid) != 1 || !uuid.MatchString(rid[0]):
		return errors.New("the rid is not one UUID in canonical form")
	case len(r.Text) > 10_000:
		return errors.New("the end of the body would be lost")
	case !utf8.ValidString(r.Text):
		return errors.New("a body that is not UTF-8 can give a 500")
	}
	return nil
}

// Kuma is a push monitor of Uptime Kuma.
func Kuma(r *Received) error {
	query := r.URL.Query()
	if r.Method != http.MethodGet || len(query["status"]) != 1 || len(query["msg"]) != 1 || len(query["ping"]) != 1 {
		return errors.New("not a GET with one status, msg and ping")
	}
	if ms, err := strconv.ParseUint(cmp.Or(query.Get("ping"), "0"), 10, 64); err != nil || ms >= 1_000_000 {
		return errors.New("the ping is no number, or is too large for version 2.0")
	}
	return nil
}
