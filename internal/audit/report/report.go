// Package report writes audit logs as one HTML page that needs no other file
// and no network.
package report

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/complete"
	"ksupervise/internal/audit/review"
)

var (
	//go:embed page.html
	pageText string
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
		"lineClass": lineClass, "brief": review.Brief, "shortHash": review.ShortHash,
		"texts": review.Listed[audit.Text], "numbers": review.Listed[int],
		"rows": func(run *runView, rows any) rowsView { return rowsView{run, rows} },
	}).Parse(pageText))
})

// A Report gathers runs, keeping only their text.
type Report struct {
	// NoDiffs keeps the content of files out of the page.
	NoDiffs bool
	// Completeness says whether runs are missing. It is nil if that was not checked.
	Completeness *complete.Result

	runs     []overviewRow
	detailed int // bytes
}

type overviewRow struct {
	review.Entry
	Anchor  int
	Problem string
	detail  []byte
}

// Detailed reports whether the page has more of the run than this row.
func (row overviewRow) Detailed() bool { return row.detail != nil }

// Add adds a run. If the page grows too large, those added first are the ones shown in full.
func (r *Report) Add(run *review.Run) error {
	row := overviewRow{Entry: run.Entry(), Anchor: len(r.runs) + 1}
	if run.Verdict.Result != audit.Intact {
		row.Problem = run.Verdict.Explanation()
	}
	if r.detailed < maxDetail {
		var text bytes.Buffer
		view := newRunView(run, row.Anchor)
		if !r.NoDiffs {
			view.Diffs, view.Undiffed = run.Diffs()
		}
		if err := templates().ExecuteTemplate(&text, "run", view); err != nil {
			return err
		}
		row.detail, r.detailed = text.Bytes(), r.detailed+text.Len()
	}
	r.runs = append(r.runs, row)
	return nil
}

type pageView struct {
	Runs                       []overviewRow
	Intact, Refusing, Flagging int // numbers of runs
	Completeness               *complete.Result
	Missing                    int64 // runs
	Made                       time.Time
	Style                      template.CSS
	Script                     template.JS
	ScriptHash                 string
}

// Write writes the page, newest run first.
func (r *Report) Write(out io.Writer, now time.Time) error {
	slices.SortStableFunc(r.runs, func(a, b overviewRow) int { return b.Started.Compare(a.Started) })
	hash := sha256.Sum256([]byte(script))
	page := pageView{
		Runs: r.runs, Made: now, Style: template.CSS(style), Script: template.JS(script),
		ScriptHash: base64.StdEncoding.EncodeToString(hash[:]),
	}
	if page.Completeness = r.Completeness; r.Completeness != nil {
		for _, gap := range r.Completeness.Missing {
			page.Missing += gap.Last - gap.First + 1
		}
	}
	for _, row := range r.runs {
		if row.Integrity == audit.Intact {
			page.Intact++
		}
		page.Refusing += min(row.Refused, 1)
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
