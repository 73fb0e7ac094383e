package audit_test

import (
	"net"
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"ksupervise/tests/harness"
)

func TestReviewNeedsNoSetUp(t *testing.T) {
	l := unguardedLab(t)
	ks(l, "summary").Exit(125).Says("no audit log")
	l.Write(l.O+"/secret", "s")
	l.Write("old", "x")
	l.Write("kept", "x")
	l.Run("ksupervise", "true").Exit(0)
	l.Sh(`ksupervise sh -c 'cat kept > new; echo y >> kept; rm old; touch t; rm t; echo {} > .mcp.json; cat $O/secret; exit 4'`).Exit(4)

	if lines := strings.Split(ks(l, "list").Exit(0).Stdout, "\n"); len(lines) != 4 || !strings.Contains(lines[1], "exit 0") ||
		!regexp.MustCompile(` UTC +(uid \d+|\S+) +exit 4 +1 +intact +flagged, destroyed, refused, failed +sh `).MatchString(lines[2]) {
		t.Errorf("%q", lines)
	}
	ks(l, "summary").Exit(0).Prints("INTACT", "exit 4", "read "+l.O+"/secret, by cat", ".mcp.json: MCP clients", "created new", "modified kept", "removed old", "4 files, and 1 more")
	ks(l, "summary", "--json").Exit(0).Prints(`"refused":1,`, `"outcome":"temporary"`, `"calls":{"rows":[]}`)
	if out := ks(l, "show", "--decision", "deny", "--program", "cat", "--since", "1h").Exit(0).Prints(l.O + "/secret").Stdout; strings.Count(out, "\n") != 1 {
		t.Error(out)
	}
	ks(l, "export", "--format", "ocsf", "--decision", "deny").Exit(0).Prints(`"class_uid":1001`, `"action_id":2`, `"disposition_id":2`)
	ks(l, "export", "--format", "xml").Exit(125).Says("csv")
	ks(l, "show", "--since", "yesterday").Exit(125).Says("not a time")
	ks(l, "export", "--call", "0").Exit(125).Says("numbered from 1")
	ks(l, "key").Exit(0).Prints("BEGIN PUBLIC KEY").Says("Fingerprint: SHA256:")
	ks(l, "key", "--json", l.O+"/new.key").Exit(0).Prints(`"made":true`, `"fingerprint":"SHA256:`)
	ks(l, "summery").Exit(125).Says("did you mean summary?")
	ks(l, "suggest").Exit(0).Prints("# remove this line")
	ks(l, "report", "-o", "reports/r.html").Exit(0)
	if !strings.Contains(l.Read("reports/r.html"), `<td class="tight">exit 1<small class="bad">had a refusal`) {
		t.Error("the report does not set cat's refusal apart from its status")
	}
	l.Run("ksupervise", "__complete", "audit", "export", "--format", "").Exit(0).Prints("csv\nocsf\n")
	ks(l, "verify", "nowhere").Exit(125).Says("nowhere")
}

func TestVerifyTrustsOnlyGivenKeys(t *testing.T) {
	user, reviewer := harness.NewLab(t), harness.NewLab(t)
	user.Sh("ksupervise audit key $O/lab.key > lab.pem && ksupervise --audit-key $O/lab.key --audit $O/run.jsonl touch a").Exit(0)
	log := user.Read(user.O + "/run.jsonl")
	reviewer.Write("logs/a good one.JSONL", log)
	reviewer.Write("lab.pem", user.Read("lab.pem"))
	ks(reviewer, "verify", "logs").Exit(1).Prints("untrusted", "--key")
	ks(reviewer, "verify", "--key", "lab.pem", "logs").Exit(0).Prints("intact")

	reviewer.Write("logs/cut.jsonl", log[:len(log)-20])
	ks(reviewer, "verify", "--key", "lab.pem", "logs").Exit(3).Prints("torn")
	reviewer.Write("logs/below/changed.jsonl", strings.Replace(log, `"exe":"/`, `"exe":"/x`, 1))
	ks(reviewer, "verify", "--key", "lab.pem", "logs", "--json").Exit(1).Prints(`"result":"altered","line":2`, `"result":"intact"`)
	for _, command := range []string{"show", "export", "suggest"} {
		ks(reviewer, command, "--key", "lab.pem", "logs/below").Exit(1).Says("altered: line 2")
	}
	for _, command := range [][]string{{"list"}, {"summary"}, {"show"}, {"export"}, {"suggest"}, {"report", "-o", "r.html"}} {
		ks(reviewer, append(command, "lab.pem")...).Exit(1).Says("lab.pem", "not a ksupervise audit log")
	}
	reviewer.Sh("ln -s lab.pem planted.html").Exit(0)
	for _, target := range []string{"logs/cut.jsonl", "lab.pem", "planted.html", "logs"} {
		ks(reviewer, "report", "-o", target, "logs").Exit(125).Says("cannot write the report " + target)
	}
	if reviewer.Exists("r.html") || reviewer.Read("lab.pem") != user.Read("lab.pem") {
		t.Error("a report was written where it must not be")
	}
}

func TestSuggestedPolicyLetsTheRunPass(t *testing.T) {
	l := harness.NewLab(t)
	server, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	defer server.Close()
	_, port, _ := net.SplitHostPort(server.Addr().String())
	l.Write(l.O+"/library/steel 1.dat", "steel")
	l.Write(l.O+"/looked up/f", "")
	l.Write(l.O+"/results/.keep", "")
	l.Write(l.O+"/other", "")
	l.Write("job.sh", `s=0; cat "$O/library/steel 1.dat" || s=1; ls "$O/looked up" || s=1; echo 1 > $O/results/r || s=1
		bash -c ': </dev/tcp/127.0.0.1/`+port+`' || s=1; exit $s`)
	l.Sh("ksupervise sh job.sh").Exit(1)
	l.Sh("ksupervise audit suggest > $O/job.toml").Exit(0)
	l.Sh("ksupervise --policy $O/job.toml --fail-on-refusal sh job.sh").Exit(0).NoAlarm().Prints("steel")
	l.Sh("ksupervise --policy $O/job.toml cat $O/other").Exit(1)

	key := l.Write(l.H+"/.ssh/id_ed25519", "k")
	l.Run("ksupervise", "bash", "-c", `: </dev/tcp/127.0.0.1/53; : </dev/tcp/127.0.0.1/9; cat $0; ls / $1; touch $1/x`, key, l.H).Exit(1)
	protection := regexp.MustCompile(`^(listen-loopback-only|bind-loopback|private-tmp|drop-secrets) = true`)
	for line := range strings.Lines(ks(l, "suggest").Exit(0).Prints("Never suggested", key, "127.0.0.1:53").Stdout) {
		if line != "\n" && !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "workspace") && !protection.MatchString(line) {
			t.Errorf("suggested: %s", line)
		}
	}
}

func TestNamesCannotActOnATerminal(t *testing.T) {
	l := harness.NewLab(t)
	name := "caf\xe9\x1b[2J\n\u009b\u202e"
	l.Write(l.O+"/"+name, "")
	l.Run("ksupervise", "sh", "-c", `touch "$0"; cat "$O/$0"`, name).Exit(1)
	for _, command := range []string{"list", "summary", "show", "suggest", "export", "export --format ocsf", "list --json", "summary --json", "show --json", "suggest --json", "report -o -"} {
		out := ks(l, strings.Fields(command)...).Exit(0).Prints("caf").Stdout
		if strings.ContainsFunc(out, func(r rune) bool {
			return r == unicode.ReplacementChar || !unicode.IsGraphic(r) && r != '\n' && r != '\r'
		}) {
			t.Errorf("%s printed %q", command, out)
		}
	}
	if outputs := show(l, "--event", "output"); string(outputs[0].Path) != l.Path(name) {
		t.Errorf("%+v", outputs)
	}
}

// The sample was written by the first release. It must never be made anew.
func TestFormat1StillOpens(t *testing.T) {
	l := harness.NewLab(t)
	log, key := copyIn(l, "tests/audit/testdata/format1.jsonl", "run.jsonl"), copyIn(l, "tests/audit/testdata/format1.pem", "key.pem")
	for command, want := range map[string][]string{
		"verify":               {"intact"},
		"list":                 {"lab", "exit 0"},
		"summary":              {"lab (uid 1500) on workstation", `caf\xe9.txt`, ".mcp.json", "call 1 mesh"},
		"show":                 {"2 more times", "/srv/lab/private/notes.txt"},
		"export":               {",deny,cli.sandbox-path-denied,/srv/lab/private/notes.txt,"},
		"export --format ocsf": {`"class_uid":4001`},
		"suggest":              {`"/srv/lab/private/notes.txt"`},
		"report -o -":          {`class="verdict intact"`},
	} {
		ks(l, append(strings.Fields(command), "--key", key, log)...).Exit(0).Prints(want...)
	}
}

func TestDocumentedCheckWithStandardTools(t *testing.T) {
	l := harness.NewLab(t)
	page, err := os.ReadFile(harness.Repo("docs/reference/log-format.md"))
	harness.Must(t, err)
	_, script, _ := strings.Cut(string(page), "```sh\nset -e\n")
	script, _, _ = strings.Cut(script, "```")
	l.Write("check.sh", "set -e\n"+script)
	l.Sh(`ksupervise --audit $O/log touch 'a "b" \c' && ksupervise audit key > key.pem && ksupervise audit key $O/other > other.pem`).Exit(0)
	l.Sh("sh check.sh $O/log key.pem").Exit(0).Prints("Verified")
	l.Sh("sh check.sh $O/log other.pem").Exit(1)
	l.Sh("sed 2s/touch/other/ $O/log > changed; sh check.sh changed key.pem").Exit(1).Prints("line 3")
	l.Sh(`{ cat $O/log; printf '{"seq":99}'; } > longer; sh check.sh longer key.pem`).Exit(1).Prints("chain breaks")
	l.Sh(`sed '2s/touch/to\x00uch/' $O/log > nul; sh check.sh nul key.pem`).Exit(1).Prints("NUL")
	l.Sh("head -n 2 $O/log > cut; sh check.sh cut key.pem").Exit(3)
	l.Sh("openssl genpkey -algorithm ed25519 -out $O/made.key && ksupervise --audit-key $O/made.key true && " +
		"openssl pkey -in $O/made.key -pubout > made.pem && ksupervise audit verify --key made.pem").Exit(0)
}

func TestFilesOfARenamedDirectoryNameTheirProgram(t *testing.T) {
	l := harness.NewLab(t)
	l.Write("staged/old", "x")
	l.Sh("ksupervise sh -c 'touch staged/new; mv staged results'").Exit(0)
	ks(l, "summary").Exit(0).Prints("created results/new (0 bytes, sha256 e3b0c44298fc…), by touch", "renamed staged to results, by mv")
}
