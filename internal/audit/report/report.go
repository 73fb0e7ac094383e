// Package report shows audit logs as HTML: as one page for the archive, which needs no other
// file and no network, and as the pages of `audit review`. Both are made of the same views.
package report

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/index"
	"ksupervise/internal/audit/queue"
	"ksupervise/internal/audit/review"
)

var (
	//go:embed *.html
	layouts embed.FS
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// maxDetail is the size of page past which further runs appear in the overview only.
const maxDetail = 16 << 20

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"stamp": review.Stamp, "span": review.Span, "count": review.Count, "name": review.Name, "size": size,
		"atBackticks": func(text string) []string { return strings.Split(text, "`") }, "odd": func(n int) bool { return n%2 == 1 },
		"lineClass": lineClass, "brief": review.Brief, "shortHash": review.ShortHash, "tone": tone, "meaning": meaning, "lines": lines,
		"texts": review.Listed[audit.Text], "numbers": review.Listed[int],
		"rows":  func(run *runView, rows any) rowsView { return rowsView{run, rows} },
		"style": func() template.CSS { return template.CSS(style) }, "script": func() template.JS { return template.JS(script) },
		"scriptHash": func() string { return hashOf(script) }, "reviewScript": func() template.JS { return template.JS(reviewScript) },
	}).ParseFS(layouts, "*.html"))
})

// hashOf returns a script's hash as a content security policy names it.
func hashOf(script string) string {
	hash := sha256.Sum256([]byte(script))
	return base64.StdEncoding.EncodeToString(hash[:])
}

// A Report gathers runs, keeping only their text.
type Report struct {
	// NoDiffs keeps the content of files out of the page.
	NoDiffs bool
	// Queue knows the runs' sign-offs, and which runs are missing. It may be nil.
	Queue *queue.Queue

	runs     []row
	detailed int // bytes
}

// A row is an item in a table of runs.
type row struct {
	*queue.Item
	Link   string // to the rest of it, if there is more
	anchor int
	detail []byte
}

// A runsView is a table of runs.
type runsView struct {
	Rows       []row
	Selectable bool // each row has a box to tick
}

// Add adds a run. If the page grows too large, those added first are the ones shown in full.
// What a witness has against the log replaces the run's verdict.
func (r *Report) Add(run *review.Run) error {
	if r.Queue == nil {
		r.Queue = queue.Empty()
	}
	added := row{Item: r.Queue.Describe(index.Of(run))}
	if run.Verdict = added.Verdict; r.detailed < maxDetail {
		var text bytes.Buffer
		view := newRunView(run, added.Item, len(r.runs)+1)
		if !r.NoDiffs {
			view.addDiffs()
		}
		if err := templates().ExecuteTemplate(&text, "run", view); err != nil {
			return err
		}
		added.Link, added.anchor = "#run-"+strconv.Itoa(view.Anchor), view.Anchor
		added.detail, r.detailed = text.Bytes(), r.detailed+text.Len()
	}
	r.runs = append(r.runs, added)
	return nil
}

type reportView struct {
	*queue.Queue
	Runs                                   runsView
	Intact, Refusing, Destroying, Flagging int   // numbers of runs
	Unsigned                               int   // those that need attention
	Missing                                int64 // runs
	LastAnchor                             int   // the foot is printed on that run's last page
	Made                                   time.Time
}

// Write writes the page, newest run first.
func (r *Report) Write(out io.Writer, now time.Time) error {
	slices.SortStableFunc(r.runs, func(a, b row) int { return b.Started.Compare(a.Started) })
	page := reportView{Queue: r.Queue, Runs: runsView{Rows: r.runs}, Made: now}
	if r.Queue.Completeness != nil {
		for _, gap := range r.Queue.Completeness.Missing {
			page.Missing += gap.Last - gap.First + 1
		}
	}
	for _, row := range r.runs {
		if row.Integrity == audit.Intact {
			page.Intact++
		}
		if len(row.Attention) > 0 && len(row.SignOffs) == 0 {
			page.Unsigned++
		}
		page.LastAnchor = cmp.Or(row.anchor, page.LastAnchor)
		page.Refusing += min(row.Refused, 1)
		page.Destroying += min(row.Destroyed, 1)
		page.Flagging += min(row.Flagged, 1)
	}
	if err := templates().ExecuteTemplate(out, "head", page); err != nil {
		return err
	}
	for _, row := range r.runs {
		if _, err := out.Write(row.detail); err != nil {
			return err
		}
	}
	return templates().ExecuteTemplate(out, "foot", page)
}
