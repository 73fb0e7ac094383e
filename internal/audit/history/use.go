package history

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ksupervise/internal/audit"
)

// MaxListed is how many programs, operations or calls a short list holds.
const MaxListed = 16

// Use says who did something, and how often.
type Use struct {
	First    time.Time    `json:"first"`
	Count    int          `json:"count"`
	Programs []audit.Text `json:"programs,omitempty"`
	Calls    []int        `json:"calls,omitempty"` // the tool calls in flight
	// Uncertain says that several calls were in flight at once, so that some of Calls may have had no part in it.
	Uncertain bool `json:"uncertain,omitempty"`
}

// Add counts a record.
func (u *Use) Add(r *audit.Record) {
	one := Use{First: r.Time, Count: r.Count(), Calls: r.Calls, Uncertain: len(r.Calls) > 1}
	if r.Exe != "" {
		one.Programs = []audit.Text{audit.Text(strings.Clone(filepath.Base(string(r.Exe))))}
	}
	u.merge(one)
}

func (u *Use) merge(other Use) {
	if u.Count == 0 || other.Count > 0 && other.First.Before(u.First) {
		u.First = other.First
	}
	u.Count, u.Uncertain = u.Count+other.Count, u.Uncertain || other.Uncertain
	u.Programs, u.Calls = AppendNew(u.Programs, other.Programs...), AppendNew(u.Calls, other.Calls...)
}

// InCalls words the tool calls, or returns "" if there are none.
func (u Use) InCalls() string {
	numbers := strings.Join(strings.Fields(strings.Trim(fmt.Sprint(u.Calls), "[]")), ", ")
	if len(u.Calls) >= MaxListed {
		numbers += ", …"
	}
	switch {
	case len(u.Calls) == 0:
		return ""
	case u.Uncertain && u.Count > 1:
		return "in one or more of calls " + numbers
	case u.Uncertain:
		return "in one of calls " + numbers
	}
	return "in call " + numbers
}

// AppendNew adds to a short list the items that it lacks.
func AppendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if len(list) < MaxListed && !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
