package mcp

import (
	"os"
	"path/filepath"
	"testing"

	"ksupervise/tests/harness"
)

func TestAConfinedAgentCanReadTheManual(t *testing.T) {
	_, c := start(t)
	files, err := filepath.Glob(harness.Repo("docs/kernelcad/*.md"))
	harness.Must(t, err)
	resources := c.Resources()
	if len(files) == 0 || len(resources) != len(files) {
		t.Fatalf("there are %d pages, and %d resources", len(files), len(resources))
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		harness.Must(t, err)
		name := filepath.Base(file)
		if resources["kernelcad://docs/"+name] != string(text) || at(c.Call("read_reference", args{"page": name}).OK(), "text") != string(text) {
			t.Errorf("the resource or the tool does not give %s as it is", name)
		}
	}
	quiet(t, c)
}
