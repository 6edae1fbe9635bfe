package testbed

import (
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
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
	slackEscape = regexp.MustCompile(`&(amp|lt|gt);`)
	codeBlock   = regexp.MustCompile("(?s)```.*?```")
	mention     = regexp.MustCompile(`@\w`)
	pingPath    = regexp.MustCompile(`^(/[\w-]+)+/?$`)
	uuid        = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

// Slack is an incoming webhook of Slack or Mattermost.
func Slack(r *Received) error {
	var m struct{ Text string }
	switch err := postedJSON(r, &m); {
	case err != nil:
		return err
	case m.Text == "" || utf8.RuneCountInString(m.Text) > 16_383:
		return errors.New("the text is empty, or would be split")
	case strings.ContainsAny(slackEscape.ReplaceAllString(m.Text, ""), "&<>"):
		return errors.New("an &, < or > is not escaped")
	case mention.MatchString(codeBlock.ReplaceAllString(m.Text, "")):
		return errors.New("a mention is outside a code block")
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
	}
	return nil
}

// Kuma is a push monitor of Uptime Kuma.
func Kuma(r *Received) error {
	query := r.URL.Query()
	if r.Method != http.MethodGet || len(query["status"]) != 1 || len(query["msg"]) != 1 || len(query["ping"]) != 1 {
		return errors.New("not a GET with one status, msg and ping")
	}
	_, err := strconv.ParseUint(query.Get("ping"), 10, 64)
	return err
}
