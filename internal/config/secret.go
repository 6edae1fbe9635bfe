package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"cb/internal/account"
	"cb/internal/hint"
	"cb/internal/notify/destination"
)

// Warnings gives an error for a mistake that a copy of the config file makes up for, and for each
// secret of --alert and --ping that is missing or bad. They stop no job, and quote nothing of a secret.
func (s *Settings) Warnings() (warnings []error) {
	if s.mistake != nil {
		warnings = append(warnings, fmt.Errorf("%w; going by the last copy of the file that had no mistake", s.mistake))
	}
	return append(warnings, s.MissingSecrets()...)
}

// MissingSecrets says which URLs could not be found where they are kept.
func (s *Settings) MissingSecrets() (warnings []error) {
	for _, d := range s.Alerts {
		if d.Problem != nil {
			warnings = append(warnings, s.inForce[Alert].errorf("%w", d.Problem))
		}
	}
	for _, m := range s.Monitors {
		if m.Problem != nil {
			warnings = append(warnings, s.inForce[ping].errorf("%w", m.Problem))
		}
	}
	return warnings
}

// isSecret reports whether the text says where a URL is kept, in place of being one.
func isSecret(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "env:") || strings.HasPrefix(text, "file:")
}

// secret reads env:NAME or file:PATH. It fails only if that is badly written, as when the shell
// has put the URL itself there, which must then not be shown as a place.
func (s *Settings) secret(setting, text string) (destination.Secret, error) {
	kind, where, _ := strings.Cut(strings.TrimSpace(text), ":")
	secret := destination.Secret{User: account.Current().Name} // a user's number may differ between the hosts of a fleet
	switch {
	case kind == "env" && (where == "" || strings.ContainsAny(where, "$:/= ")):
		return secret, hint.With(errors.New("has an env: with no variable's name"), "write env:NAME, with no $")
	case kind == "env":
		if secret.URL = s.getenv(where); strings.TrimSpace(secret.URL) == "" {
			secret.Err = errors.New("is empty or not set")
		}
	case where == "" || strings.Contains(where, "://"):
		return secret, hint.With(errors.New("has a file: with no path"), "write file:PATH, for a file that holds the URL")
	default:
		if where, secret.Err = s.inForce[setting].absolute(s.getenv, where); secret.Err == nil {
			secret.URL, secret.Err = ReadSecret(where)
		}
	}
	secret.Place = kind + ":" + where
	return secret, nil
}

// absolute finds a path that the value holds. In a config file it is relative to that file.
// If it fails, it gives the path as it was written.
func (v value) absolute(getenv func(string) string, written string) (string, error) {
	path, err := expandHome(getenv, written)
	if v.isFromTable() && !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(v.path), path)
	}
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return written, cannotRead(err)
	}
	return path, nil
}

// ReadSecret gives the URL in a file. It takes only a regular one: a pipe could hang, or be the job's input.
func ReadSecret(path string) (string, error) {
	const limit = 16 << 10
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return "", cannotRead(err)
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return "", errors.New("is not a regular file")
	}
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	url := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	switch {
	case err != nil:
		return "", cannotRead(err)
	case len(data) > limit:
		return "", errors.New("is larger than 16 KiB")
	case url == "":
		return "", errors.New("is empty")
	case strings.Contains(url, "\n"):
		return "", errors.New("has more than one line")
	}
	return url, nil
}

// cannotRead leaves out the path, which its caller puts first.
func cannotRead(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot be read: %w", err)
}
