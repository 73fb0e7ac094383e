package report

import (
	_ "embed"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/queue"
	"ksupervise/internal/audit/review"
)

//go:embed review.js
var reviewScript string

// pageSize is how many runs the list shows at once.
const pageSize = 100

// SecurityPolicy returns the content security policy for the pages of a review.
func SecurityPolicy() string {
	return fmt.Sprintf("default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-%s' 'sha256-%s'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
		hashOf(script), hashOf(reviewScript))
}

// A Page is what all pages of a review have in common.
type Page struct {
	Root   string     // the path of the first page, with a slash at its end
	Here   string     // the path and query of this one
	Signer audit.Text // empty if there is no key to sign with
	Done   string     // what has just been done
	Sought string     // the text in the search box
}

// RunLink returns the address of an item's page.
func (p Page) RunLink(item *queue.Item) string { return p.Root + "run/" + item.ID() }

func (p Page) write(out io.Writer, layout, title string, view any) error {
	return templates().ExecuteTemplate(out, layout, struct {
		Page
		Title string
		View  any
	}{p, title, view})
}

// WriteMessage writes a page that says one thing, such as what went wrong.
func (p Page) WriteMessage(out io.Writer, title, text string) error {
	return p.write(out, "message page", title, text)
}

// WriteProgress writes a page that loads itself again while the logs are being read.
func (p Page) WriteProgress(out io.Writer, done, total int64) error {
	return p.write(out, "progress page", "Reading the logs", struct{ Done, Total int64 }{done, total})
}

// A choice is one of the lists that the first page offers.
type choice struct {
	Value, Title string
	has          func(*queue.Item) bool
}

func choices() []choice {
	return []choice{
		{"", "Needs attention, not signed off", func(i *queue.Item) bool { return len(i.Attention) > 0 && len(i.SignOffs) == 0 }},
		{"unsigned", "All not signed off", func(i *queue.Item) bool { return len(i.SignOffs) == 0 }},
		{"own", "Signed off only by their own user", (*queue.Item).OnlyOwnSignOffs},
		{"signed", "Signed off", func(i *queue.Item) bool { return len(i.SignOffs) > 0 }},
		{"all", "All runs", func(*queue.Item) bool { return true }},
	}
}

// A tally is a link to a part of the list, with the number of runs in it.
type tally struct {
	Title, Link string
	Count       int
	Chosen      bool
	Kind        review.ConcernKind
}

type queueView struct {
	*queue.Queue
	Filter         queue.Filter
	Show, Problem  string
	Users          []audit.Text
	Lists, Kinds   []tally
	Runs           runsView
	From, To, Of   int
	Previous, Next string
	Legend         any
}

// WriteQueue writes the list of runs that the query asks for. Without one, those need attention and have no sign-off.
func (p Page) WriteQueue(out io.Writer, q *queue.Queue, query url.Values, now time.Time) error {
	v := queueView{Queue: q, Show: query.Get("show"), Legend: review.ConcernKinds, Users: users(q.Items)}
	v.Filter = queue.Filter{User: query.Get("user"), Reason: query.Get("reason"), Since: query.Get("since"), Until: query.Get("until")}
	filtered, err := v.Filter.Choose(q.Items, now)
	if err != nil {
		v.Problem = audit.Text(err.Error()).String()
	}
	link := func(name, value string, dropped ...string) string {
		changed := maps.Clone(query)
		changed.Set(name, value)
		maps.DeleteFunc(changed, func(key string, values []string) bool {
			return values[0] == "" || key == "done" || slices.Contains(dropped, key)
		})
		return p.Root + "?" + changed.Encode()
	}
	var listed []*queue.Item
	for _, c := range choices() {
		items := slices.DeleteFunc(slices.Clone(filtered), func(item *queue.Item) bool { return !c.has(item) })
		if c.Value == v.Show {
			listed = items
		}
		if len(items) > 0 || c.Value != "own" {
			v.Lists = append(v.Lists, tally{Title: c.Title, Link: link("show", c.Value, "page", "kind"), Count: len(items), Chosen: c.Value == v.Show})
		}
	}
	shown := listed
	for _, known := range review.ConcernKinds {
		items := slices.DeleteFunc(slices.Clone(listed), func(item *queue.Item) bool { return !item.Has(known.Kind) })
		t := tally{Link: link("kind", string(known.Kind), "page"), Count: len(items), Chosen: query.Get("kind") == string(known.Kind), Kind: known.Kind}
		if t.Chosen {
			shown, t.Link = items, link("kind", "", "page")
		}
		if t.Count > 0 || t.Chosen {
			v.Kinds = append(v.Kinds, t)
		}
	}
	if slices.Reverse(shown); v.Show == "" || v.Show == "unsigned" {
		slices.SortStableFunc(shown, queue.WorstFirst)
	}
	number, _ := strconv.Atoi(query.Get("page"))
	number = max(min(number, (len(shown)-1)/pageSize), 0)
	v.From, v.To, v.Of = number*pageSize+1, min((number+1)*pageSize, len(shown)), len(shown)
	if number > 0 {
		v.Previous = link("page", strconv.Itoa(number-1))
	}
	if v.To < v.Of {
		v.Next = link("page", strconv.Itoa(number+1))
	}
	v.Runs.Selectable = p.Signer != ""
	for _, item := range shown[v.From-1 : v.To] {
		v.Runs.Rows = append(v.Runs.Rows, row{Item: item, Link: p.RunLink(item)})
	}
	return p.write(out, "queue page", "Runs to review", v)
}

func users(items []*queue.Item) []audit.Text {
	names := map[audit.Text]bool{}
	for _, item := range items {
		names[item.Who] = true
	}
	delete(names, "")
	return slices.Sorted(maps.Keys(names))
}

// WriteRun writes the page of a run. A gap has none, so run is then nil.
func (p Page) WriteRun(out io.Writer, item *queue.Item, run *review.Run) error {
	if run == nil {
		return p.write(out, "run page", "Missing runs", &runView{Item: item})
	}
	v := newRunView(run, item, 1)
	v.CallLinks = p.RunLink(item) + "/call/"
	v.addDiffs()
	return p.write(out, "run page", "Run "+run.ShortID().String(), v)
}

// WriteSearch writes what a search for a file has found.
func (p Page) WriteSearch(out io.Writer, found *queue.Search) error {
	return p.write(out, "search page", "Search for a file", found)
}

// WriteCall writes the page of one tool call.
func (p Page) WriteCall(out io.Writer, item *queue.Item, call *review.CallDetail) error {
	part := newRunView(call.Part, item, 1)
	part.OneCall = true
	return p.write(out, "call page", fmt.Sprintf("Call %d of run %s", call.Number, item.ShortID), struct {
		*review.CallDetail
		Part *runView
	}{call, part})
}
