package mcp

import (
	"os"
	"slices"
	"strings"
	"testing"

	"ksupervise/diag"
	"ksupervise/internal/cad/sandbox"
	"ksupervise/tests/harness"
)

// A guard's check comes before the schema's, so one argument is enough for each call.
func TestEveryPathAndURLArgumentIsAnnouncedAndRefused(t *testing.T) {
	l, c := start(t)
	tools := c.Tools()
	for tool, rule := range sandbox.Tools {
		_, note, _ := strings.Cut(tools[tool].Description, "\n\nSANDBOX MODE:")
		if rule.Refused != "" {
			if c.Call(tool, nil).Refused(diag.CommandRefused); !strings.HasPrefix(note, " unavailable") {
				t.Errorf("%s is not announced as unavailable: %q", tool, note)
			}
			continue
		}
		for name, kind := range rule.Args {
			if kind == sandbox.Text {
				continue
			}
			given := func(value any) args {
				for _, key := range slices.Backward(strings.Split(name, ".")) {
					value = args{key: value}
				}
				return value.(args)
			}
			if c.Call(tool, given(url)).Refused(diag.NetworkDenied, tool+": "+name); !strings.Contains(note, " "+name) || strings.Contains(note, "\n") {
				t.Errorf("%s: want %s in the last line, %q", tool, name, note)
			}
			if kind == sandbox.Read || kind == sandbox.Write || kind == sandbox.ReadOrData {
				c.Call(tool, given(l.O+"/a")).Refused(diag.PathDenied, tool+": "+name)
			}
		}
	}
	c.Close()
}

func TestDefaultOutputsGoToAScratchThatCanBeDeleted(t *testing.T) {
	t.Parallel()
	l := harness.NewLab(t)
	l.W += "/" + strings.Repeat("long ", 20) // so that TMPDIR is a link
	l.Write("beam.kcad.ts", beam)
	c, scratch := l.MCP(l.W, "kernelcad", "mcp", "--sandbox"), l.W+"/.kernelcad-sandbox"
	c.Call("export", args{"code": beam, "format": "step", "output_path": "beam.step"}).OK()
	harness.Must(t, os.RemoveAll(scratch))
	c.Call("import_step", args{"content_base64": []byte(l.Read("beam.step"))}).OK(`"model_path":"` + scratch + "/")
	harness.Must(t, os.RemoveAll(scratch))
	c.Call("diff_geometry", args{"baseCode": beam, "params": args{"length": 110}, "render": true}).OK(`"path":"` + scratch + "/")
	quiet(t, c)
	c.Close()
}
