// Package docs tests the manual: that its examples print what they show, that its links lead somewhere,
// and that its generated pages are current.
package docs

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "./cmd/ksupervise", "./cmd/kernelcad") }

func page(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(harness.Repo(name))
	harness.Must(t, err)
	return string(text)
}

// An example is a command of a console block, with the output that is shown for it.
type example struct{ command, output string }

var (
	consoleBlock = regexp.MustCompile("(?ms)^```console\n(.*?)^```$")
	refusal      = regexp.MustCompile(`ERROR \[.*\n  Hint: .*\n`)
)

func examplesIn(text string) (examples []example) {
	for _, block := range consoleBlock.FindAllStringSubmatch(text, -1) {
		for line := range strings.Lines(block[1]) {
			if command, ok := strings.CutPrefix(line, "$ "); ok {
				examples = append(examples, example{command: command})
			} else {
				examples[len(examples)-1].output += line
			}
		}
	}
	return examples
}

// normal returns an output without its line ends, and with ksupervise's refusals first.
// They come from another process, so they may land anywhere in the command's own message.
func normal(output string) string {
	return strings.ReplaceAll(strings.Join(refusal.FindAllString(output, -1), "")+refusal.ReplaceAllString(output, ""), "\n", "")
}

// matches reports whether a command printed what is shown. … stands for any text, and the process and run ids of the pages for any others.
func (e example) matches(output, home string) bool {
	const runID = "[0-9a-f]{8}"
	variable := strings.NewReplacer("…", ".*", "/home/you", regexp.QuoteMeta(home), "pid 4242", `pid \d+`, "3f2a91c0", runID, "7be04d15", runID)
	return regexp.MustCompile("^" + variable.Replace(regexp.QuoteMeta(normal(e.output))) + "$").MatchString(normal(output))
}

// The commands of a page run in one shell, which starts in a clone. The harness stands in for
// `make install`, which packaging/check-install tests.
func TestExamplesPrintWhatTheyShow(t *testing.T) {
	for _, name := range []string{"README.md", "docs/start.md"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := harness.NewLab(t)
			harness.Must(t, os.CopyFS(l.H+"/ksupervise/examples", os.DirFS(harness.Repo("examples"))))
			l.Own(l.H)
			const separator = "--next example--"
			examples, script := examplesIn(page(t, name)), "exec 2>&1; cd ~/ksupervise\n"
			for _, e := range examples {
				script += e.command + "echo " + separator + "\n"
			}
			outputs := strings.Split(l.Run("bash", "-c", script).Stdout, separator+"\n")
			if len(examples) == 0 || len(outputs) != len(examples)+1 {
				t.Fatalf("%d examples printed %q", len(examples), outputs)
			}
			for i, e := range examples {
				if !e.matches(outputs[i], l.H) {
					t.Errorf("$ %sprinted:\n%sbut the page shows:\n%s", e.command, outputs[i], e.output)
				}
			}
		})
	}
}
