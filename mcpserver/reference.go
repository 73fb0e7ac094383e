package mcpserver

import (
	"context"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"ksupervise/diag"
	manual "ksupervise/docs/kernelcad"
)

// A page is one file of kernelcad's manual.
type page struct {
	name     string // the file's, without .md
	text     string
	sections []section // the first is under the page's title
}

// A section runs from one heading to the next, of whatever level.
type section struct {
	Page    string `json:"page"`
	Heading string `json:"section"`
	Text    string `json:"text,omitempty"`
	level   int
}

var pages = sync.OnceValue(func() (all []page) {
	files, _ := fs.Glob(manual.Pages, "*.md") // the pattern is valid
	for _, file := range files {
		text, _ := manual.Pages.ReadFile(file) // it is embedded
		all = append(all, newPage(strings.TrimSuffix(file, ".md"), string(text)))
	}
	return all
})

var headingLine = regexp.MustCompile(`^(#+) (.*)`)

func newPage(name, text string) page {
	p, inCode := page{name: name, text: text}, false
	for line := range strings.Lines(text) {
		inCode = inCode != strings.HasPrefix(line, "```")
		if heading := headingLine.FindStringSubmatch(line); heading != nil && !inCode {
			p.sections = append(p.sections, section{Page: name, Heading: heading[2], level: len(heading[1])})
		}
		if len(p.sections) > 0 {
			p.sections[len(p.sections)-1].Text += line
		}
	}
	return p
}

// addReference offers each page as a resource. Their addresses are such that the pages' links to one another hold.
func addReference(protocol *server.MCPServer) {
	const markdown = "text/markdown"
	for _, p := range pages() {
		uri := "kernelcad://docs/" + p.name + ".md"
		resource := mcp.NewResource(uri, p.name, mcp.WithResourceDescription("kernelcad's manual: "+p.sections[0].Heading), mcp.WithMIMEType(markdown))
		protocol.AddResource(resource, func(context.Context, mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
			return []mcp.ResourceContents{mcp.TextResourceContents{URI: uri, MIMEType: markdown, Text: p.text}}, nil
		})
	}
}

var pageInHint = regexp.MustCompile(`docs/kernelcad/([\w-]+)\.md(#[\w-]+)?`)

// forAgent returns a diagnostic whose hint names the tool that reads a page, in place of the page's file.
func forAgent(d *diag.Diagnostic) *diag.Diagnostic {
	changed := *d
	changed.Hint = pageInHint.ReplaceAllString(d.Hint, fmt.Sprintf(`%s({page: '$1$2'})`, referenceTool))
	return &changed
}
