package report_test

import (
	"strings"
	"testing"
	"time"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/audittest"
	"ksupervise/internal/audit/report"
	"ksupervise/internal/audit/review"
	"ksupervise/tests/harness"
)

func TestRunsPastTheSizeLimitAreInTheOverviewOnly(t *testing.T) {
	l := audittest.Start(t).Seal(0)
	run, err := review.Load(l.Path(), l.Trust)
	harness.Must(t, err)
	run.Cwd = audit.Text(strings.Repeat("x", 6<<20))
	var page report.Report
	for range 5 {
		harness.Must(t, page.Add(run))
	}
	var html strings.Builder
	harness.Must(t, page.Write(&html, time.Now()))
	if full, brief := strings.Count(html.String(), `<article id="run-`), strings.Count(html.String(), "no room for details"); full != 3 || brief != 2 {
		t.Errorf("%d runs in full, and %d in the overview only", full, brief)
	}
}
