// Package manual puts the pages beside it into the kernelcad program, whose MCP server gives them to agents.
package manual

import "embed"

// Pages has each page under its file's name.
//
//go:embed *.md
var Pages embed.FS
