package mcpserver

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/catalog"
	"ksupervise/internal/cad/model"
)

func init() {
	define(tool{name: "fetch_part", description: "Build one part of the bundled catalog, and save it as a STEP file. " +
		"A script loads it with await lib.fromSTEP(cachePath). Threads are plain cylinders."}, fetchPart)
}

type fetchArgs struct {
	ID string `json:"id" help:"From find_part, such as bearing-608. Without it, the other arguments must match exactly one part."`
	search
	Model *struct {
		URL     string `json:"url"`
		SHA256  string `json:"sha256"`
		Source  string `json:"source"`
		License string `json:"license"`
	} `json:"model" help:"Not built: this tool does not download."`
}

func fetchPart(c *call, args fetchArgs) error {
	if args.remote() || args.Model != nil {
		return noNetwork("fetch_part")
	}
	part, err := args.part()
	if err != nil {
		return err
	}
	cache, err := cacheDir()
	if err != nil {
		return err
	}
	code, _ := catalog.Script(part.ID)
	path := filepath.Join(cache, "parts", part.ID+".step")
	return c.build(script{Code: code}, func(m *model.Model) error {
		if _, err := m.Export(c.ctx, model.ExportOptions{Format: "step", Path: path}); err != nil {
			return err
		}
		data, err := os.ReadFile(path)
		sum := sha256.Sum256(data)
		c.result = fields{"record": part, "cachePath": path, "sha256": hex.EncodeToString(sum[:]), "source": "local", "code": code}
		return err
	})
}

func (args fetchArgs) part() (catalog.Part, error) {
	const hint = "Choose an id with find_part."
	if args.ID != "" {
		part, ok := catalog.Get(args.ID)
		if !ok {
			return part, diag.New("parts.not-found", fmt.Sprintf("The catalog has no part %q.", args.ID), hint)
		}
		return part, nil
	}
	query := args.query()
	if query == (catalog.Query{}) {
		return catalog.Part{}, invalid("fetch_part: give id or query.")
	}
	query.Limit = 5
	matches, total := catalog.Search(query)
	switch total {
	case 0:
		return catalog.Part{}, diag.New("parts.not-found", "No part of the catalog matches.", hint)
	case 1:
		return matches[0], nil
	}
	var ids []string
	for _, match := range matches {
		ids = append(ids, match.ID)
	}
	return catalog.Part{}, diag.New("parts.ambiguous", fmt.Sprintf("%d parts match, among them %s.", total, strings.Join(ids, ", ")), hint)
}

func cacheDir() (string, error) {
	if dir := os.Getenv("KERNELCAD_CACHE_DIR"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "kernelcad"), err
}
