package audit_test

import (
	"bytes"
	"context"
	"net"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"ksupervise/tests/harness"
)

// A page is a tab of a real Chromium that runs as the lab's user.
type page struct {
	t   *testing.T
	ctx context.Context
}

func browse(t *testing.T, l *harness.Lab) page {
	l.Write(l.H+"/profile/.keep", "")
	ctx, stop := context.WithTimeout(context.Background(), 4*time.Minute)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.UserDataDir(l.H+"/profile"), chromedp.Flag("no-sandbox", false), chromedp.WindowSize(1280, 900),
		chromedp.ModifyCmdFunc(func(cmd *exec.Cmd) {
			user := l.Command()
			cmd.Dir, cmd.Env, cmd.SysProcAttr = user.Dir, user.Env, user.SysProcAttr
			cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
		}))...)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	return page{t, ctx}
}

func (p page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	harness.Must(p.t, chromedp.Do(p.ctx, steps...))
}

func (p page) evaluate(expression string) string {
	p.t.Helper()
	text, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	harness.Must(p.t, err)
	return text
}

// shows demands that the visible text of the first element that selector matches holds each of the texts.
func (p page) shows(selector string, texts ...string) string {
	p.t.Helper()
	visible := p.evaluate("document.querySelector('" + selector + "').innerText")
	for _, text := range texts {
		if !strings.Contains(visible, text) {
			p.t.Errorf("%s does not show %q:\n%s", selector, text, visible)
		}
	}
	return visible
}

func (p page) demand(expressions ...string) {
	p.t.Helper()
	for _, expression := range expressions {
		if p.evaluate(expression) != "true" {
			p.t.Errorf("not true: %s", expression)
		}
	}
}

func TestReportOfARealRun(t *testing.T) {
	l := unguardedLab(t)
	for _, name := range []string{"job.sh", "bracket.geo", "sheet.html"} {
		copyIn(l, "tests/audit/testdata/"+name, name)
	}
	l.Write(l.O+"/notes.txt", "private")
	listener, err := net.Listen("tcp", "127.0.0.1:8443") // a connection to a port where nobody listens is only a probe
	harness.Must(t, err)
	defer listener.Close()
	l.Write("old.png", "an earlier picture")
	l.Sh("ksupervise --audit $O/logs.jsonl sh job.sh $O && ksupervise audit report -o report.html $O/logs.jsonl").Exit(0).Prints("report.html")
	hashOf := func(name string) string { return l.Run("sha256sum", name).Exit(0).Stdout[:64] }

	p := browse(t, l)
	p.do(chromedp.Navigate("file://" + l.Path("report.html")))
	p.shows(".verdict", "INTACT")
	p.shows(".columns", "sh job.sh", l.W, "Landlock ABI")
	p.shows("#refusals-1", l.O+"/leak.jpg", l.O+"/notes.txt", "127.0.0.1:8443", "outside the sandbox workspace", "cli.sandbox-network-denied")
	p.shows("#changes-1", "bracket.msh", hashOf("bracket.msh"), hashOf("sheet.png"), hashOf("sheet.mp4"))
	p.shows("#delivered-1", "bracket.msh", hashOf("bracket.msh"), "gmsh", "bracket.geo", hashOf("bracket.geo")[:12])
	p.shows("#destroyed-1", "old.png", "removed")
	p.shows(".flagged", ".mcp.json")
	p.shows("#reads-1", "bracket.geo", "sheet.html")
	p.shows("#processes-1", "gmsh", "chromium", "ffmpeg")
	p.demand(
		"performance.getEntriesByType('resource').length === 0",
		"document.documentElement.scrollWidth <= innerWidth",
		"[...document.querySelectorAll('.bar')].every(bar => bar.offsetWidth > 0 && bar.offsetLeft + bar.offsetWidth <= bar.parentNode.offsetWidth + 3)",
		"document.querySelectorAll('.lane .mark').length >= 3",
	)
	for _, width := range []int64{380, 720, 880, 1200} {
		p.do(chromedp.EmulateViewport(width, 900))
		p.demand(
			"document.documentElement.scrollWidth <= innerWidth",
			"[...document.querySelectorAll('section')].every(section => section.scrollWidth <= section.clientWidth)",
		)
	}
	pdf, err := chromedp.Run(p.ctx, chromedp.PrintToPDF())
	if pages := bytes.Count(pdf, []byte("/Type /Page\n")); err != nil || pages < 1 || pages > 7 {
		t.Errorf("it prints on %d pages: %v", pages, err)
	}

	l.Write("report.pdf", string(pdf))
	l.Sh("pdftotext -l 1 report.pdf -").Exit(0).Prints("INTACT", "sheet.mp4")

	p.do(chromedp.SendKeys("#filter", "SHEET.mp4"))
	p.shows("main", hashOf("sheet.mp4"))
	if visible := p.evaluate("[...document.querySelectorAll('section:not([hidden])')].map(s => s.innerText)"); strings.Contains(visible, "bracket.msh") || strings.Contains(visible, "notes.txt") {
		t.Errorf("the filter leaves:\n%s", visible)
	}
	p.shows("#matches", "rows match")

	// Several runs: one is altered, and one has markup for a name.
	const markup = `<img src=x onerror="alert(1)">`
	l.Run("ksupervise", "--audit", l.O+"/markup.jsonl", "touch", markup).Exit(0)
	l.Sh("sed 2s/touch/other/ $O/markup.jsonl > $O/altered.jsonl && ksupervise audit report -o report.html $O").Exit(0).Says("altered")
	p.do(chromedp.Navigate("file://" + l.Path("report.html")))
	p.shows("main > :first-child", "Overview of 3 runs", "2 of 3", "altered", "line 2", "sh job.sh", markup)
	p.shows(".verdict.altered", "Do not rely")
	p.demand("document.images.length === 0", "[...document.links].every(link => document.querySelector(link.hash))")
}

func TestReviewSaysWhatCanBeRestored(t *testing.T) {
	l := harness.NewLab(t)
	const damage = " sh -c 'rm results; sed -i s/steel/\\<wood\\>/ part'"
	for _, flags := range []string{"", "--keep"} {
		l.Write("results", "a day of work\n")
		l.Write("part", "box\nsteel\n")
		l.Sh("ksupervise " + flags + damage).Exit(0)
		if flags == "" {
			ks(l, "summary").Exit(0).Prints("Destroyed  2 files; cannot be restored: the run was made without --keep", "results: removed, by rm", "part: replaced, by sed")
		}
	}
	if out := ks(l, "summary").Exit(0).Prints("Destroyed  2 files; kept, so `ksupervise audit restore ").Stdout; strings.Contains(out, "Notices") {
		t.Error(out)
	}
	ks(l, "report", "-o", "-").Exit(0).Prints(`"deleted">-steel`, `"added">&#43;&lt;wood&gt;`, "-a day of work", `">kept</span>`)
	if strings.Contains(ks(l, "report", "-o", "-", "--no-diffs").Exit(0).Stdout, "a day of work") {
		t.Error("the page has a file's content in spite of --no-diffs")
	}
	kept := string(show(l)[0].Run)
	ks(l, "prune", "--older-than", "0s").Exit(0)
	ks(l, "show").Exit(0).Prints("kept prune", kept[:8]+".jsonl")
	ks(l, "summary", kept).Exit(0).Prints("cannot be restored: the kept content has been pruned")
}

func TestReviewLeadsWithAMissingRun(t *testing.T) {
	l := harness.NewLab(t)
	l.Write(l.O+"/secret", "s")
	const logs = " $HOME/.local/state/ksupervise/audit"
	l.Sh("ksupervise true; ksupervise cat $O/secret; ksupervise true; ksupervise true").Exit(0)
	l.Sh("ksupervise audit report -o -" + logs).Exit(0).Prints("<b>0</b>missing")
	// Runs that are only not chosen are not missing.
	l.Sh("set --"+logs+"/*; ksupervise audit report -o - $1 $3").Exit(0).Prints("<b>?</b>missing", "was not checked")
	l.Sh("rm $(grep -l secret" + logs + "/*)").Exit(0)
	for _, named := range []string{logs, logs + "/*.jsonl"} {
		l.Sh("ksupervise audit report -o -"+named).Exit(0).Prints("<b>1</b>missing", "Run number 2 of ").Says("is missing")
		if out := l.Sh("ksupervise audit summary" + named).Exit(0).Stdout; !strings.HasPrefix(out, "Missing    Run number 2 of ") {
			t.Error(out)
		}
	}
}
