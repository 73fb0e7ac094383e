// Package layout tests which package may import which.
package layout

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// groups lists the parts of the module from the bottom up. A package belongs to the group
// with the longest name that is it or lies above it. It may import its own group, and those named here.
var groups = []struct{ name, imports string }{
	{everywhere, ""},
	{"diag", ""},
	{"syscalls", ""},
	{"internal/mounts", ""},
	{"internal/system", ""},
	{"internal/pathpattern", ""},
	{"internal/autorun", "internal/system internal/pathpattern"},
	{"internal/mask", ""},
	{"decide", "diag internal/mask internal/system internal/mounts internal/pathpattern internal/autorun"},
	{"supervisor/query", "diag syscalls"},
	{"supervisor/inside", "diag decide supervisor/query"},
	{"supervisor", "diag syscalls internal/mounts decide supervisor/query"},
	{"internal/audit", "diag internal/mask internal/system decide internal/autorun"},
	{"mcpserver/wrap", "diag decide"},
	{"internal/agent", "diag"},
	{"internal/grant", "diag"},
	{"internal/session", "internal/agent internal/grant diag internal/system syscalls decide supervisor supervisor/query supervisor/inside internal/audit mcpserver/wrap"},
	{"internal/qualify", "diag internal/system decide supervisor internal/audit internal/session"},
	{"cmd/ksupervise", "internal/agent internal/grant internal/qualify diag decide supervisor/inside internal/audit internal/session"},

	{"internal/cad/mesh", ""},
	{"internal/cad/sandbox", "diag decide supervisor/inside"},
	{"internal/cad/helper", "diag"},
	{"render", "diag internal/cad/mesh internal/cad/helper"},
	{"internal/cad", "diag internal/system decide supervisor/inside internal/cad/sandbox internal/cad/mesh internal/cad/helper render"},
	{"docs/kernelcad", ""},
	{"mcpserver", "diag docs/kernelcad mcpserver/wrap internal/cad/sandbox internal/cad/mesh internal/cad/helper internal/cad"},
	{"cmd/kernelcad", "diag decide internal/cad/sandbox internal/session mcpserver/wrap internal/cad/mesh internal/cad/helper internal/cad mcpserver"},
}

// everywhere is the group that every other may import.
const everywhere = "internal/files"

// onlyKernelcad is the first group that only kernelcad needs.
const onlyKernelcad = "internal/cad/mesh"

func groupOf(name string) (index int) {
	index = -1
	for i, g := range groups {
		if strings.HasPrefix(name+"/", g.name+"/") && (index < 0 || len(g.name) > len(groups[index].name)) {
			index = i
		}
	}
	return index
}

func list(t *testing.T, args ...string) []string {
	cmd := exec.Command("go", append([]string{"list"}, args...)...)
	cmd.Dir = "../.."
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestImportsRunOnlyDownwards(t *testing.T) {
	for i, g := range groups {
		for name := range strings.FieldsSeq(g.imports) {
			if below := groupOf(name); below < 0 || below >= i {
				t.Errorf("%s may import %s, which is not below it", g.name, name)
			}
		}
	}
	for _, line := range list(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		names := strings.Fields(line)
		importer := strings.TrimPrefix(names[0], "ksupervise/")
		if strings.HasPrefix(importer, "tests/") || strings.HasPrefix(importer, "packaging/") || strings.HasSuffix(importer, "test") {
			continue
		}
		own := groupOf(importer)
		if own < 0 {
			t.Errorf("%s belongs to no group", importer)
			continue
		}
		for _, name := range names[1:] {
			imported, ours := strings.CutPrefix(name, "ksupervise/")
			if other := groupOf(imported); ours && other != own && imported != everywhere && (other < 0 || !slices.Contains(strings.Fields(groups[own].imports), groups[other].name)) {
				t.Errorf("%s imports %s", importer, imported)
			}
		}
	}
}

func TestThePathOfACallHasNoAdviceNoPolicyBuildingAndNoLog(t *testing.T) {
	for _, name := range list(t, "-deps", "./supervisor") {
		if slices.Contains([]string{"ksupervise/decide/advice", "ksupervise/decide/policy", "ksupervise/internal/audit"}, name) {
			t.Errorf("the supervisor imports %s", name)
		}
	}
}

func TestKsuperviseHoldsNothingOfKernelcad(t *testing.T) {
	for _, name := range list(t, "-deps", "./cmd/ksupervise") {
		if name, ours := strings.CutPrefix(name, "ksupervise/"); ours && groupOf(name) >= groupOf(onlyKernelcad) {
			t.Errorf("ksupervise links %s", name)
		}
	}
}
