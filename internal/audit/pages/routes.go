package pages

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"ksupervise/internal/audit/index"
	"ksupervise/internal/audit/queue"
	"ksupervise/internal/audit/report"
	"ksupervise/internal/audit/review"
	"ksupervise/internal/audit/signoff"
)

var errNotFound = errors.New("the logs under review have no such run or call")

func (s *Server) pageFor(r *http.Request) report.Page {
	query := r.URL.Query()
	page := report.Page{Root: s.root, Sought: strings.TrimSpace(query.Get("q"))}
	if s.key != nil {
		page.Signer = s.key.Name
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if n, err := strconv.ParseUint(query.Get("done"), 10, 64); err == nil && n < uint64(len(s.done)) {
		page.Done = s.done[n]
	}
	page.Here = r.URL.RequestURI()
	return page
}

func showQueue(out io.Writer, page report.Page, q *queue.Queue, r *http.Request) error {
	return page.WriteQueue(out, q, r.URL.Query(), time.Now())
}

func showSearch(out io.Writer, page report.Page, q *queue.Queue, _ *http.Request) error {
	found, err := q.Search(page.Sought)
	if err != nil {
		return err
	}
	return page.WriteSearch(out, found)
}

func find(q *queue.Queue, id string) (*queue.Item, error) {
	if i := slices.IndexFunc(q.Items, func(item *queue.Item) bool { return item.ID() == id }); i >= 0 {
		return q.Items[i], nil
	}
	return nil, errNotFound
}

// showRun reads and verifies the log again, so that what is signed is what is shown.
func showRun(out io.Writer, page report.Page, q *queue.Queue, r *http.Request) error {
	item, err := find(q, r.PathValue("id"))
	if err != nil {
		return err
	} else if item.IsGap() {
		return page.WriteRun(out, item, nil)
	}
	run, err := review.Load(string(item.File), q.Trust)
	if err != nil {
		return err
	}
	item = q.Describe(index.Of(run))
	run.Verdict = item.Verdict
	return page.WriteRun(out, item, run)
}

func showCall(out io.Writer, page report.Page, q *queue.Queue, r *http.Request) error {
	item, err := find(q, r.PathValue("id"))
	number, notANumber := strconv.Atoi(r.PathValue("call"))
	if err != nil || notANumber != nil || item.IsGap() {
		return errNotFound
	}
	call, err := review.LoadCall(string(item.File), q.Trust, number)
	if err != nil {
		return err
	} else if call == nil {
		return errNotFound
	} else if item.Verdict.ExitStatus() == 1 { // a witness may know more than the log
		call.Part.Verdict = item.Verdict
	}
	return page.WriteCall(out, item, call)
}

// sign signs off the chosen items, and goes back to the page on which they were chosen.
func (s *Server) sign(w http.ResponseWriter, r *http.Request) {
	done, err := s.signChosen(r)
	if err != nil {
		fail(w, s.pageFor(r), http.StatusUnprocessableEntity, "Nothing was signed", err)
		return
	}
	s.expire()
	back, err := url.Parse(r.PostForm.Get("back"))
	if err != nil || !strings.HasPrefix(back.Path, s.root) {
		back = &url.URL{Path: s.root}
	}
	query := back.Query()
	s.mu.Lock()
	query.Set("done", strconv.Itoa(len(s.done)))
	s.done = append(s.done, done)
	s.mu.Unlock()
	http.Redirect(w, r, back.EscapedPath()+"?"+query.Encode(), http.StatusSeeOther)
}

func (s *Server) signChosen(r *http.Request) (done string, err error) {
	if err := r.ParseForm(); err != nil {
		return "", err
	} else if s.key == nil {
		return "", errors.New("the review was started without --ssh-key")
	}
	meaning, err := signoff.ParseMeaning(r.PostForm.Get("meaning"))
	if err != nil {
		return "", err
	}
	s.expire()
	q, err := s.current(nil)
	if err != nil {
		return "", err
	}
	// Each box holds the hash of its log as it was shown.
	chosen := map[string]bool{}
	for _, value := range r.PostForm["item"] {
		chosen[value] = true
	}
	items := slices.DeleteFunc(slices.Clone(q.Items), func(item *queue.Item) bool { return !chosen[item.ID()+" "+string(item.Subject.SHA256)] })
	if len(items) != len(chosen) {
		return "", errors.New("a log has changed or gone since it was shown; load the page again, and look at it")
	}
	key := *s.key
	key.Passphrase = new(r.PostForm.Get("passphrase"))
	if _, err := q.Sign(items, &key, meaning, r.PostForm.Get("comment")); err != nil {
		return "", err
	}
	return fmt.Sprintf("%s signed off as %s by %s.", review.Count(len(items), "run"), meaning, key.Name), nil
}
