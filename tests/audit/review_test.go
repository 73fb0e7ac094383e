package audit_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"ksupervise/diag"
	"ksupervise/internal/audit/audittest"
	"ksupervise/internal/audit/recorder"
	"ksupervise/tests/harness"
)

// startReview returns the address of the first page.
func startReview(l *harness.Lab, flags string) string {
	cmd := l.Command("sh", "-c", "exec ksupervise audit review "+flags)
	out, err := cmd.StdoutPipe()
	harness.Must(l.T, err)
	harness.Must(l.T, cmd.Start())
	l.T.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	address, err := bufio.NewReader(out).ReadString('\n')
	harness.Must(l.T, err)
	return strings.TrimSpace(address)
}

// follow clicks the first element that matches and has that text, and waits for the next page.
func (p page) follow(selector, text string) {
	p.t.Helper()
	p.evaluate(fmt.Sprintf("(window.left = true, [...document.querySelectorAll(%q)].find(e => e.textContent.includes(%q)).click())", selector, text))
	p.await("!window.left")
}

func (p page) await(condition string) {
	p.t.Helper()
	harness.Eventually(p.t, condition, func() bool {
		done, _ := chromedp.Run(p.ctx, chromedp.Evaluate[bool](condition+" && document.readyState === 'complete' && !document.querySelector('progress')"))
		return done
	})
}

func (p page) fill(selector, value string) {
	p.t.Helper()
	p.evaluate(fmt.Sprintf("document.querySelector(%q).value = %q", selector, value))
}

// fits demands that nothing has to be scrolled sideways. With KSUPERVISE_SCREENSHOTS set to a directory, it leaves pictures there.
func (p page) fits(name string) {
	p.t.Helper()
	for _, width := range []int64{380, 720, 880, 1280} {
		p.do(chromedp.EmulateViewport(width, 900))
		if wide := p.evaluate("[...document.querySelectorAll('html, section, article')].filter(e => e.scrollWidth > e.clientWidth).map(e => e.tagName + ' ' + e.id)"); wide != "" {
			p.t.Errorf("%s at %d px is too narrow for %s", name, width, wide)
		}
		if dir := os.Getenv("KSUPERVISE_SCREENSHOTS"); dir != "" {
			picture, err := chromedp.Run(p.ctx, chromedp.CaptureScreenshot())
			harness.Must(p.t, err)
			harness.Must(p.t, os.WriteFile(fmt.Sprint(dir, "/", name, "-", width, ".png"), picture, 0o644))
		}
	}
}

const markup = `<img src=x onerror=alert(1)>`

// aWeek leaves routine runs and some with problems in $O/logs, and returns the workspace of an MCP server's run.
func aWeek(l *harness.Lab, routine int) (workspace string) {
	start := func(reason string, argv ...string) *audittest.Log {
		return audittest.Start(l.T, func(o *recorder.Options) { o.Dir, o.KeyFile, o.Reason, o.Argv = l.O+"/logs", l.O+"/key", reason, argv })
	}
	for i := range routine {
		name := fmt.Sprint("plate-", i)
		log := start(fmt.Sprint("CR-", 1000+i%50), "kernelcad", "export", "step", name+".kcad.ts").Put(name+".kcad.ts", name).ReadFile(name+".kcad.ts").WriteFile(name+".step", "solid "+name)
		for j := range 40 {
			log.Add(audittest.Read(fmt.Sprint("/data/library/part-", j)))
		}
		harness.Must(l.T, os.RemoveAll(log.Seal(0).Workspace))
	}
	server := start("CR-17 new bracket", "kernelcad", "mcp").Put("bracket.kcad.ts", "script")
	server.InCall("export", "{}", func() { server.ReadFile("bracket.kcad.ts").WriteFile("Bracket.step", "revision A") })
	server.InCall("import_step", "{}", func() { server.Add(audittest.Refusal("/srv/other/secret.step")) })
	server.InCall("export", "{}", func() { server.WriteFile("Bracket.step", "revision B") }).Seal(0)
	start("tidy up", "rm", "released/flange.step").Put("released/flange.step", "released").Remove("released/flange.step").Seal(0)
	start(markup, "sh", markup).Seal(2)
	start("notes", "agent").WriteFile("AGENTS.md", "text").Seal(0)
	start("needs the library", "agent").Add(diag.Event{Kind: diag.Granted, Grant: diag.Grant{Setting: "read", Value: "/srv/library"}}).Seal(0)
	harness.Must(l.T, os.Remove(start("deleted", "true").Seal(0).Path()))
	start("last", "true").Seal(0)
	l.Own(l.O)
	return server.Workspace
}

func TestReviewInABrowser(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	l := newOffice(t)
	aWeek(l, 120)
	first := startReview(l, "$SIGNERS --ssh-key $O/carol-locked --key $O/key $O/logs")
	p := browse(t, l)
	p.do(chromedp.Navigate(first))
	p.await("true")
	const kinds = "[...document.querySelectorAll('.runs .concern .tag')].map(tag => tag.textContent)"
	if got := p.evaluate(kinds); got != "missing,flagged,destroyed,granted,refused,failed" {
		t.Errorf("it opens on %s", got)
	}
	p.shows(".runs", "Run number 126 of", "released/flange.step (removed)", "--read /srv/library", markup)
	p.demand("document.images.length === 0", "document.querySelector('[value=approved]').disabled")
	p.fits("queue")

	p.follow(".lists a", "All runs")
	p.shows(".pages", "1 to 100 of 127")
	p.follow(".pages a", "Next")
	p.shows(".pages", "101 to 127")
	p.fill("[name=reason]", "cr-1007")
	p.evaluate("document.querySelector('[name=user]').selectedIndex = 1")
	p.fill("[name=since]", "2001-01-01")
	p.follow(".filters button", "Filter")
	p.shows(".pages", "1 to 4 of 4") // with the missing run, which may have had any reason
	p.fill("[name=until]", "2002-01-01")
	p.follow(".filters button", "Filter")
	p.shows(".runs", "missing")
	p.shows(".pages", "1 to 1 of 1")

	// From a file to the run and call that made its current version.
	for _, sought := range []string{strings.ToUpper(sumOf("revision B")[:12]), "bracket.STEP"} {
		p.fill("[name=q]", sought)
		p.follow("header button", "Find")
		p.shows(".found", "Bracket.step", "call 3", sumOf("revision B"), "CR-17")
	}
	p.fits("search")
	p.follow(".found a", "call 3")
	if text := p.shows("main", "Call 3: export", "Bracket.step", sumOf("revision B"), "no refusal"); strings.Contains(text, sumOf("revision A")) {
		t.Errorf("another call's work:\n%s", text)
	}
	p.fits("call")
	p.follow("h1 a", "run")
	p.follow("td a", "call 2")
	p.shows("main", "import_step", "/srv/other/secret.step")
	p.follow("h1 a", "run")
	p.fits("run")

	// Signing, first with the wrong passphrase.
	here := p.evaluate("location.href")
	p.fill("[name=passphrase]", "wrong")
	p.follow("button", "Approved")
	p.shows("main", "Nothing was signed", "passphrase")
	p.do(chromedp.Navigate(here))
	p.fill("[name=passphrase]", "open sesame")
	p.fill("[name=comment]", "the refusal was harmless")
	p.follow("button", "Approved")
	p.shows("main", "1 run signed off as approved", "the refusal was harmless")
	p.follow("header a", "Runs to review")
	p.follow(".kinds a", "destroyed")
	p.shows(".pages", "1 to 1 of 1")
	p.follow(".kinds a", "destroyed")
	p.evaluate("document.querySelector('#tick-all').click()")
	p.shows(".signing", "5 chosen runs", "carol@lab.example")
	p.fill("[name=passphrase]", "open sesame")
	p.follow("button", "Reviewed")
	p.shows("main", "5 runs signed off as reviewed", "No run is in this list")
	wantList(l, "$SIGNERS --key $O/key $O/logs --attention --unreviewed")

	p.do(chromedp.Navigate(first+"search"), chromedp.SetUploadFiles("#by-content", []string{l.Write("from a customer", "revision A")}))
	p.await("location.search !== ''")
	p.shows(".found", "Bracket.step", "call 1")
}

func TestTheReviewIsForOneAccount(t *testing.T) {
	t.Parallel()
	l := newOffice(t)
	l.Sh("ksupervise sh -c 'echo A >part; exit 1'; ksupervise mv part moved").Exit(0)
	first := startReview(l, "$SIGNERS --ssh-key $O/carol")
	curl := func(arguments ...string) harness.Result {
		return l.Run(append([]string{"curl", "-sS", "--noproxy", "*", "-w", "status %{http_code}"}, arguments...)...)
	}
	var item string
	harness.Eventually(t, "the list", func() bool {
		found := regexp.MustCompile(`name="item" value="([^"]+)"`).FindStringSubmatch(curl(first).Exit(0).Stdout)
		if found != nil {
			item = found[1]
		}
		return found != nil
	})
	if os.Getuid() == 0 { // the test is then another account than the lab's user
		if response, err := (&http.Client{Transport: &http.Transport{}}).Get(first); err == nil {
			text, _ := io.ReadAll(response.Body)
			t.Errorf("another account got %.100s", text)
		}
	}
	address, err := url.Parse(first)
	harness.Must(t, err)
	if out := curl("http://" + address.Host + "/").Prints("status 403").Stdout; strings.Contains(out, address.Path) {
		t.Error(out)
	}
	curl(first + "run/none").Prints("status 404")
	curl(first + "?page=99999999999&since=never&show=x&kind=y").Prints("status 200")

	curl(first+"search?q=moved").Prints("Made", "Put here", "still has this content")
	l.Sh("ksupervise sh -c 'mkdir new; echo B >new/inner; mv new final; rm moved'").Exit(0)
	harness.Eventually(t, "the new run", func() bool { return strings.Contains(curl(first+"search?q=final/inner").Stdout, "Made") })
	curl(first+"search?q=moved").Prints("Removed", "Earlier")
	l.Write("moved", "edited by hand")
	curl(first + "search?q=moved").Prints("has other content")

	form := url.Values{"item": {item}, "meaning": {"reviewed"}}.Encode()
	curl(first+"sign", "-d", form, "-H", "Origin: http://elsewhere.example").Prints("status 403")
	l.Sh(`cp -r $LOGS $O/before; sed -i '$d' $LOGS/*.jsonl`).Exit(0)
	curl(first+"sign", "-d", form).Prints("status 422", "has changed")
	l.Sh("[ ! -e $LOGS/sign-offs ] && cp $O/before/* $LOGS").Exit(0)
	curl(first+"sign", "-d", form).Prints("status 303")
}

func TestTheReportOfSeveralRuns(t *testing.T) {
	l := harness.NewLab(t)
	long := strings.Repeat("argument ", 40) + "the-very-end"
	l.Write("released.step", "solid")
	l.Write(".env", "API_URL=https://old.example\nDB=hunter2-old\n# OLD=hunter2-comment\n")
	l.Write("long.json", strings.Repeat("same ", 200)+"steel\n")
	l.Write("rewritten.txt", strings.Repeat("an old line\n", 500))
	l.Write("draft.txt", "notes\n")
	l.Write("settings.ini", "colour = red\npassword = hunter2-ini\n")
	l.Sh(`ksupervise --reason CR-1 sh -c 'for i in $(seq 30); do echo $i >delivered-$i.step; done; /bin/true ` + long + `'
		ksupervise --reason CR-2 rm released.step
		ksupervise --reason CR-3 --keep sh -c 'tr 2 3 <.env >new; mv new .env; sed -i s/red/blue/ settings.ini
			sed -i s/steel/wood/ long.json; sed -i s/old/odd/ rewritten.txt; mv draft.txt final.txt'
		ksupervise audit report -o report.html $HOME/.local/state/ksupervise/audit`).Exit(0)
	if strings.Contains(l.Read("report.html"), "hunter") {
		t.Error("the report holds a secret")
	}
	p := browse(t, l)
	p.do(chromedp.Navigate("file://" + l.Path("report.html")))
	p.shows("main", "-DB=***", "+DB=***", "+colour = blue", "secrets are shown as ***")
	p.shows("#diffs-1", "same steel", "same wood", "-an old line", "+an odd line", "renamed from draft.txt")
	p.shows("#overview", "Destroyed", "released.step (removed)")
	p.fits("report")

	pdf, err := chromedp.Run(p.ctx, chromedp.PrintToPDF())
	harness.Must(t, err)
	l.Write("report.pdf", string(pdf))
	if dir := os.Getenv("KSUPERVISE_SCREENSHOTS"); dir != "" {
		harness.Must(t, os.WriteFile(dir+"/report.pdf", pdf, 0o644))
	}
	printed := l.Sh("pdftotext -layout report.pdf -").Exit(0).Stdout
	pages := strings.Split(strings.TrimSuffix(printed, "\f"), "\f")
	for i, text := range pages[1:] {
		if !regexp.MustCompile(`^\s*Run [0-9a-f-]{36}`).MatchString(text) {
			t.Errorf("page %d does not name its run:\n%s", i+2, text)
		}
	}
	delivered := printed[strings.LastIndex(printed, "Delivered"):strings.LastIndex(printed, "Destroyed")]
	processes := printed[strings.LastIndex(printed, "Processes"):]
	if n := len(regexp.MustCompile(`delivered-\d+\.step`).FindAllString(delivered, -1)); n < 30 || strings.Count(strings.Join(strings.Fields(processes), " "), "argument") < 70 || strings.Contains(printed, "/dev/zero") {
		t.Errorf("%d delivered files are printed:\n%s", n, printed)
	}

	// A file that no command names finds its run, and a run that is found by its reason keeps its tables.
	for _, c := range []struct{ typed, shown, hidden string }{{"delivered-29", "delivered-29.step", "delivered-28.step"}, {"cr-2", "Files changed", "CR-1"}} {
		p.fill("#filter", "")
		p.do(chromedp.SendKeys("#filter", c.typed))
		p.demand("document.querySelectorAll('.runs tbody tr:not([hidden])').length === 1")
		if text := p.shows("main", c.shown); strings.Contains(text, c.hidden) {
			t.Errorf("%q leaves:\n%s", c.typed, text)
		}
	}
}
