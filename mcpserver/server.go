// Package mcpserver is kernelCAD's MCP server. Each tool is one file, and calls
// the same packages as the commands do.
package mcpserver

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"ksupervise/internal/cad/sandbox"
	"ksupervise/internal/cad/viewer"
	"ksupervise/mcpserver/wrap"
)

// maxRunning is how many calls work at once. Each may start a CAD kernel, a solver and a browser.
const maxRunning = 4

// Config says how to serve.
type Config struct {
	Version string
	Guard   *sandbox.Guard // nil unless sandbox mode is on
}

type service struct {
	Config
	told    wrap.Sandbox
	viewer  *viewer.Viewer
	scratch string        // in sandbox mode, where the temporary directory really is
	running chan struct{} // holds a token for each call at work
	arrived atomic.Int64  // the number of calls that have come
	begun   atomic.Int64  // the number of calls that have got a token
}

// Serve answers the messages on in until ctx ends, or until in has ended and every call is answered.
func Serve(ctx context.Context, config Config, in io.Reader, out io.Writer) error {
	s := &service{Config: config, viewer: viewer.New(), running: make(chan struct{}, maxRunning)}
	defer s.viewer.Close()
	options := []server.ServerOption{server.WithToolCapabilities(false), server.WithResourceCapabilities(false, false), server.WithRecovery()}
	if config.Guard != nil {
		s.told = wrap.Told(config.Guard.Policy)
		s.scratch, _ = filepath.EvalSymlinks(os.TempDir()) // one that is missing already is not ours to make
		options = append(options, server.WithTitle("kernelCAD (sandbox mode)"), server.WithInstructions(s.told.Instructions()+offline))
	}
	protocol := server.NewMCPServer("kernelcad", config.Version, options...)
	for _, t := range tools {
		listing, err := s.listing(t)
		if err != nil {
			return err
		}
		protocol.AddTool(listing, s.handler(t))
	}
	addReference(protocol)
	return (&stream{protocol: protocol, out: out}).serve(ctx, in)
}

// restoreScratch makes the temporary directory again, since the user may delete the scratch directory while the server runs.
func (s *service) restoreScratch() {
	if s.scratch != "" {
		_ = os.MkdirAll(s.scratch, 0o700) // a tool that needs it reports the failure
	}
}

const offline = "\n\nOffline alternatives: import_step takes content_base64; find_part and fetch_part use the bundled catalog;" +
	" lib.fromSTEP('vendor/part.step') reads a file in the workspace; render_preview has bundled lighting presets;" +
	" trace_from_image takes a path or a data: URL; get_selection, set_selection and ray_pick use the viewer at evaluate_script's viewerUrl." +
	" send_to_printer is unavailable. Results with no place given go under .kernelcad-sandbox/ in the workspace."

func (s *service) listing(t *tool) (mcp.Tool, error) {
	description := t.description
	if note := s.note(sandbox.Tools[t.name]); note != "" {
		description += "\n\n" + note
	}
	schema, err := json.Marshal(t.schema)
	listing := mcp.NewToolWithRawSchema(t.name, description, schema)
	listing.Annotations = mcp.ToolAnnotation{ReadOnlyHint: new(t.readOnly), OpenWorldHint: new(sandbox.Tools[t.name].Refused != "")}
	return listing, err
}

// note says how sandbox mode affects a tool, if it does.
func (s *service) note(rule sandbox.Rule) string {
	if s.Guard == nil {
		return ""
	}
	if rule.Refused != "" {
		return wrap.NotePrefix + " unavailable, because " + rule.Refused + ". " + rule.Offline
	}
	var paths, urls []string
	// No URL argument is ever downloaded, so an allowed address makes none work but that of a Studio.
	told := wrap.Sandbox{Workspace: s.told.Workspace}
	for _, name := range slices.Sorted(maps.Keys(rule.Args)) {
		switch rule.Args[name] {
		case sandbox.Read, sandbox.Write:
			paths = append(paths, name)
		case sandbox.URL, sandbox.PresetOrURL:
			urls = append(urls, name)
		case sandbox.ReadOrData:
			paths, urls = append(paths, name), append(urls, name)
		case sandbox.LoopbackURL:
			urls, told = append(urls, name), s.told
		}
	}
	note := told.Note(paths, urls)
	if len(urls) > 0 {
		note += " " + rule.Offline
	}
	return note
}
