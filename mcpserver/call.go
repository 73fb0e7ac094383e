package mcpserver

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"ksupervise/diag"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/picture"
	"ksupervise/internal/cad/sandbox"
	"ksupervise/internal/cad/viewer"
	"ksupervise/mcpserver/wrap"
)

// fields are the members of a JSON object.
type fields = map[string]any

// A call is one run of a tool, which fills in its result.
type call struct {
	ctx      context.Context
	number   int64 // counts the calls in the order in which they came
	guard    *sandbox.Guard
	progress *progress
	viewer   *viewer.Viewer

	result      fields // without ok, the error and the diagnostics
	diagnostics []*diag.Diagnostic
	// findings are diagnostics that leave the call successful, even if they are errors.
	findings []*diag.Diagnostic
	images   []mcp.Content
}

// note adds an error to the diagnostics, unless it is nil or among them.
func (c *call) note(err error) {
	if err == nil {
		return
	}
	if d := model.Diagnose(err); !slices.ContainsFunc(c.diagnostics, func(known *diag.Diagnostic) bool { return *known == *d }) {
		c.diagnostics = append(c.diagnostics, d)
	}
}

// failure returns why the call failed, a refusal before anything else, or nil.
func (c *call) failure() *diag.Diagnostic {
	for _, d := range c.diagnostics {
		if d.Severity == diag.Error && diag.IsRefusal(d.Code) {
			return d
		}
	}
	return sandbox.FirstError(c.diagnostics)
}

// adopt makes a report of another package the result, all but its verdict and diagnostics.
func (c *call) adopt(report any, diagnostics []*diag.Diagnostic, images []picture.Image) error {
	c.diagnostics = diagnostics
	c.show(images)
	return recode(report, &c.result)
}

// show adds PNG files to the reply.
func (c *call) show(images []picture.Image) {
	for _, image := range images {
		data, err := os.ReadFile(image.Path)
		if c.note(err); err == nil {
			c.images = append(c.images, mcp.NewImageContent(base64.StdEncoding.EncodeToString(data), "image/png"))
		}
	}
}

// codexClient is the name that Codex gives itself. If a result has structured
// content, Codex passes nothing else on to its model, so pictures would be lost.
const codexClient = "codex-mcp-client"

// reply returns the result, as text and as structured content. A failure has ok: false, and no isError.
func (c *call) reply(client string) (*mcp.CallToolResult, error) {
	failure := c.failure()
	diagnostics := []*diag.Diagnostic{}
	for _, d := range slices.Concat(c.diagnostics, c.findings) {
		diagnostics = append(diagnostics, forAgent(d))
	}
	c.result["ok"], c.result["diagnostics"] = failure == nil, diagnostics
	if failure != nil {
		c.result["error"], c.result["errorCode"], c.result["errorHint"] = failure.Message, failure.Code, forAgent(failure).Hint
	}
	text, err := jsonText(c.result)
	reply := &mcp.CallToolResult{Content: append([]mcp.Content{mcp.NewTextContent(text)}, c.images...)}
	if len(c.images) == 0 || client != codexClient {
		reply.StructuredContent = c.result
	}
	return reply, err
}

// refused returns the refusal object.
func refused(told wrap.Sandbox, d *diag.Diagnostic) (*mcp.CallToolResult, error) {
	refusal := told.Refusal(d)
	if at := d.ScriptLocation; at != nil {
		refusal.Error = fmt.Sprintf("%s:%d: %s", at.File, at.Line, refusal.Error)
	}
	text, err := jsonText(refusal)
	return mcp.NewToolResultError(text), err
}

func jsonText(value any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n"), err
}
