package docs

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"ksupervise/tests/harness"
)

var (
	codeBlock    = regexp.MustCompile("(?ms)^```.*?^```$")
	codeSpan     = regexp.MustCompile("`[^`\n]*`")
	link         = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`) // without a colon, so not a URL
	heading      = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchors = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors returns the names that GitHub gives to the headings of a page.
func anchors(text string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
		names = append(names, strings.ReplaceAll(notInAnchors.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return names
}

func TestLinksResolveAndEveryPageHasOne(t *testing.T) {
	repo := os.DirFS(harness.Repo(""))
	var pages []string
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md"} {
		found, err := fs.Glob(repo, pattern)
		harness.Must(t, err)
		pages = append(pages, found...)
	}
	linked := map[string]bool{"README.md": true}
	for _, name := range pages {
		prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(page(t, name), ""), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			target, anchor := name, match[2]
			if match[1] != "" {
				target = path.Join(path.Dir(name), match[1])
				linked[target] = true
			}
			if _, err := fs.Stat(repo, target); err != nil {
				t.Errorf("%s links to %s, which does not exist", name, target)
			} else if anchor != "" && !slices.Contains(anchors(page(t, target)), anchor) {
				t.Errorf("%s links to %s, which has no heading #%s", name, target, anchor)
			}
		}
	}
	for _, name := range pages {
		if !linked[name] {
			t.Errorf("no page links to %s", name)
		}
	}
}
