package review

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/audit"
)

// A Query is a filter as a user types it. An empty member matches everything,
// except that calls which failed are matched only if their kind, outcome, is asked for.
type Query struct {
	Decisions, Events []string
	Program, Path     string // patterns
	Since, Until      string
	Call              int
}

var (
	decisions = []Text{audit.Allow, audit.Deny, audit.Probe}
	events    = []diag.Kind{
		audit.RunStart, diag.Exec, diag.Exit, audit.Program, diag.File, diag.Net, diag.Syscall,
		diag.MCPCall, diag.Notice, audit.Checkpoint, audit.Output, audit.RunEnd,
		diag.Outcome, diag.Library, diag.Flag, audit.Input, audit.Outside, audit.Kept, diag.Granted, diag.AgentCommand, diag.Model,
	}
)

// Filter returns the test for the records that q asks for. Durations count back from now.
func (q Query) Filter(now time.Time) (func(*audit.Record) bool, error) {
	wanted, err := choose("--decision", q.Decisions, decisions)
	if err != nil {
		return nil, err
	}
	kinds, err := choose("--event", q.Events, events)
	if err != nil {
		return nil, err
	}
	since, _, err := parseTime("--since", q.Since, now)
	if err != nil {
		return nil, err
	}
	until, unit, err := parseTime("--until", q.Until, now)
	if err != nil {
		return nil, err
	}
	if until = until.Add(unit); q.Until != "" && !since.Before(until) {
		return nil, fmt.Errorf("--since %s is later than --until %s", q.Since, q.Until)
	}
	program, path := pattern(q.Program, "$"), pattern(q.Path, "(/|$)")
	return func(r *audit.Record) bool {
		return (wanted == nil || slices.Contains(wanted, r.Decision)) &&
			(kinds == nil && r.Event != diag.Outcome || slices.Contains(kinds, r.Event)) &&
			(q.Call == 0 || r.Call == q.Call || slices.Contains(r.Calls, q.Call)) &&
			!r.Time.Before(since) && (q.Until == "" || r.Time.Before(until)) &&
			program(r.Exe) && (path(r.Target()) || path(place(r.Address)) || path(r.To) || path(r.Given))
	}, nil
}

// place returns an address without its port, or the path of a Unix socket.
func place(address Text) Text {
	if a, err := netip.ParseAddrPort(string(address)); err == nil {
		return Text(a.Addr().String())
	}
	return Text(strings.TrimPrefix(string(address), "unix:"))
}

func choose[T ~string](flag string, given []string, known []T) (chosen []T, err error) {
	for _, word := range given {
		value := T(strings.ToLower(strings.TrimSpace(word)))
		if !slices.Contains(known, value) {
			return nil, fmt.Errorf("%s %q is none of %v", flag, word, known)
		}
		chosen = append(chosen, value)
	}
	return chosen, nil
}

// pattern matches whole path elements: from the root if glob is absolute, else from
// anywhere. In it * stands for any text, slashes too, and ? for one character.
func pattern(glob, end string) func(Text) bool {
	if glob == "" {
		return func(Text) bool { return true }
	}
	start := "(^|/)"
	if glob[0] == '/' {
		start = "^"
	}
	// Converting to runes turns each byte that is not UTF-8 into what the matcher takes it for.
	body := regexp.QuoteMeta(string([]rune(strings.TrimSuffix(strings.TrimPrefix(glob, "./"), "/"))))
	body = strings.NewReplacer(`\\`, `\\`, `/\*\*/`, "/(.*/)?", `\*`, ".*", `\?`, ".").Replace(body)
	expression := regexp.MustCompile("(?s)" + start + body + end)
	return func(t Text) bool { return t != "" && expression.MatchString(string(t)) }
}

// parseTime also returns the length of the day, minute or second that text names.
func parseTime(flag, text string, now time.Time) (time.Time, time.Duration, error) {
	if text == "" {
		return time.Time{}, 0, nil
	}
	if age, err := ParseAge(text); err == nil && age >= 0 {
		return now.Add(-age), 0, nil
	}
	clean := strings.Replace(strings.TrimSuffix(strings.ToUpper(strings.TrimSpace(text)), " UTC"), " ", "T", 1)
	for layout, unit := range map[string]time.Duration{time.DateOnly: 24 * time.Hour, "2006-01-02T15:04": time.Minute, "2006-01-02T15:04:05": time.Second} {
		for _, zone := range []string{"", "Z07:00"} {
			if t, err := time.Parse(layout+zone, clean); err == nil && t.Nanosecond() != 0 {
				return t, time.Millisecond, nil
			} else if err == nil {
				return t, unit, nil
			}
		}
	}
	return time.Time{}, 0, fmt.Errorf("%s %q is not a time: give 2026-03-01, \"2026-03-01 14:30\" (UTC), RFC 3339, or an age such as 90m or 7d", flag, text)
}

// ParseAge is time.ParseDuration, which also takes a number of days.
func ParseAge(text string) (time.Duration, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if number, ok := strings.CutSuffix(text, "d"); ok {
		if days, err := strconv.ParseFloat(number, 64); err == nil {
			text = fmt.Sprintf("%fh", days*24)
		}
	}
	return time.ParseDuration(text)
}
