package schedule

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"cb/internal/hint"
)

// zones has a *time.Location for each name that has been loaded.
var zones sync.Map

// LoadZone gives the zone for an IANA name, such as Europe/Berlin, or for a POSIX rule, such
// as CET-1CEST,M3.5.0,M10.5.0/3. An error is a whole sentence that quotes the name.
func LoadZone(name string) (*time.Location, error) {
	if strings.Contains(name, "//") || strings.Contains(name, "./") {
		name = filepath.Clean(name) // or each way to write a name would keep a copy of its zone
	}
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || name == "" || name == "Local" {
		zone = zoneOfRule(name)
	}
	if zone != nil {
		zones.Store(name, zone)
		return zone, nil
	}
	if _, err := time.LoadLocation("Europe/London"); err != nil {
		return nil, hint.With(fmt.Errorf("this system has no zone files to find %s in", hint.Quote(name)), "install the package tzdata")
	}
	return nil, hint.With(fmt.Errorf("there is no time zone %s", hint.Quote(name)), "write a name such as Europe/Berlin, or UTC")
}

// zoneOfRule gives nil for what is no POSIX rule. Package time reads a rule only at the end
// of a zone file, so this makes a file (RFC 8536) that has nothing else.
func zoneOfRule(rule string) *time.Location {
	if first, _, _ := strings.Cut(rule, ","); strings.Contains(first, "/") {
		return nil
	}
	// The file's one offset is named "?". It applies only if the rule cannot be read.
	block := append([]byte("TZif2"), make([]byte, 15+4*4)...)
	block = binary.BigEndian.AppendUint32(block, 1) // offsets
	block = binary.BigEndian.AppendUint32(block, 2) // bytes of their names
	block = append(block, 0, 0, 0, 0, 0, 0, '?', 0)
	zone, err := time.LoadLocationFromTZData(rule, fmt.Appendf(nil, "%s%s\n%s\n", block, block, rule))
	if err != nil {
		return nil
	}
	if name, _ := time.Unix(0, 0).In(zone).Zone(); name == "?" {
		return nil
	}
	return zone
}

// LocalZone gives the local zone as text from which LoadZone gets the same zone on any
// host: its IANA name or, if it has none, its POSIX rule.
func LocalZone() (string, error) { return localZone("/etc") }

// SystemZone is LocalZone, whatever TZ says.
func SystemZone() (string, error) { return nameOfFile("/etc/localtime") }

func localZone(etc string) (string, error) {
	if name, isSet := os.LookupEnv("TZ"); isSet {
		return ZoneOfTZ(name)
	}
	return nameOfFile(filepath.Join(etc, "localtime"))
}

// ZoneOfTZ is LocalZone for a process whose TZ has this value.
func ZoneOfTZ(name string) (string, error) {
	name = strings.TrimPrefix(name, ":")
	if filepath.IsAbs(name) {
		return nameOfFile(name)
	}
	name = plainName(name)
	if _, err := LoadZone(name); err != nil {
		return "", fmt.Errorf("TZ: %w", err)
	}
	return name, nil
}

// nameOfFile names the zone in a file. A name counts only if its zone agrees with the file:
// a container is often given its host's file on top of a link that still says UTC.
func nameOfFile(path string) (string, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "UTC", nil // as for cron and every other program
	}
	if err != nil {
		return "", fmt.Errorf("the local time zone: %w", err)
	}
	actual, err := time.LoadLocationFromTZData("", data)
	if err != nil {
		return "", fmt.Errorf("the local time zone: %s: %w", path, err)
	}
	target, err := os.Readlink(path)
	if err != nil {
		target = path
	}
	_, linked, _ := strings.Cut(target, "zoneinfo/")
	noted, _ := os.ReadFile(filepath.Join(filepath.Dir(path), "timezone"))
	data = bytes.TrimSuffix(data, []byte("\n"))
	rule := data[bytes.LastIndexByte(data, '\n')+1:]
	for _, name := range []string{linked, strings.TrimSpace(string(noted)), string(rule), "UTC"} {
		if name == "" {
			continue
		}
		if zone, err := LoadZone(plainName(name)); err == nil && agree(zone, actual) {
			return plainName(name), nil
		}
	}
	return "", hint.With(fmt.Errorf("the time zone in %s has no name", path), "set TZ to a name such as Europe/Berlin")
}

// plainName drops what only some hosts would understand.
func plainName(name string) string {
	if name == "" || name == "Etc/UTC" || name == "UTC0" {
		return "UTC"
	}
	return strings.TrimPrefix(strings.TrimPrefix(name, "posix/"), "right/")
}

// agree reports whether two zones have the same offset in each week of the coming year.
func agree(a, b *time.Location) bool {
	now := time.Now()
	for week := range 53 {
		t := now.Add(time.Duration(week) * 7 * 24 * time.Hour)
		_, inA := t.In(a).Zone()
		if _, inB := t.In(b).Zone(); inA != inB {
			return false
		}
	}
	return true
}
