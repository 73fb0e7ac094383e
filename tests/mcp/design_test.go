package mcp

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/draw"
	"image/png"
	"strings"
	"testing"

	"ksupervise/diag"
	"ksupervise/internal/cad/designloop"
	"ksupervise/tests/harness"
)

// spacious starts the supervised server in a workspace whose path has a space. It holds shape.png, a dark oblong of 60 by 20 pixels.
func spacious(t *testing.T) (*harness.Lab, *harness.Client) {
	t.Parallel()
	l := harness.NewLab(t)
	picture := image.NewGray(image.Rect(0, 0, 100, 50))
	draw.Draw(picture, picture.Rect, image.White, image.Point{}, draw.Src)
	draw.Draw(picture, image.Rect(20, 10, 80, 30), image.Black, image.Point{}, draw.Src)
	var file bytes.Buffer
	harness.Must(t, png.Encode(&file, picture))
	l.W += "/my parts"
	for _, dir := range []string{l.W, l.O} {
		l.Write(dir+"/shape.png", file.String())
		l.Write(dir+"/beam.kcad.ts", beam)
	}
	return l, l.MCP("/", "ksupervise", "kernelcad", "mcp", "--workspace", l.W)
}

func TestFromAPictureToAModel(t *testing.T) {
	l, c := spacious(t)
	data := "data:image/png;base64," + base64.StdEncoding.EncodeToString([]byte(l.Read("shape.png")))
	for _, source := range []string{"shape.png", "file://" + strings.ReplaceAll(l.W, " ", "%20") + "/shape.png", data} {
		c.Call("trace_from_image", args{"imageUrl": source}).OK("[0.2,0.2]", "[0.8,0.2]", "[0.8,0.6]", "[0.2,0.6]", `"imageDims":[100,50]`, "reference.assumptions.unresolved")
	}
	c.Call("trace_from_image", args{
		"imageUrl": "shape.png", "ledgerPath": "beam.ledger.json", "validate": "error", "scaleAnchor": args{"pixelDistance": 60, "realDistance": 3, "unit": "cm"},
		"priors": []args{{"id": "length", "statement": "It is 100 mm long.", "value": 100, "confidence": 0.4}},
	}).OK(`"mmPerPixel":0.5`, `"unresolvedCount":1`)
	r := c.Call("resolve_assumptions", args{"ledgerPath": "beam.ledger.json", "resolutions": []args{{"id": "length", "value": 30}}}).OK(`"unresolvedCount":0`)
	near(t, at(c.Call("evaluate_script", args{"file": "beam.kcad.ts", "params": at(r, "paramOverrides")}).OK(), "sceneSummary", "volume"), 3000, 1e-9)
	if r := c.Call("trace_from_image", args{"imageUrl": "shape.png", "backend": "hybrid"}); at(r, "errorCode") != "cli.not-in-this-build" {
		t.Errorf("got %s", r.Text())
	}
	quiet(t, c)

	l.Write(l.O+"/a.json", l.Read("beam.ledger.json"))
	c.Call("trace_from_image", args{"imageUrl": url}).Refused(diag.NetworkDenied, "data: URL")
	native := l.MCP(l.W, "kernelcad", "mcp")
	for _, call := range []struct {
		tool string
		args args
	}{
		{"trace_from_image", args{"imageUrl": l.O + "/shape.png"}},
		{"trace_from_image", args{"imageUrl": "shape.png", "ledgerPath": l.O + "/b.json"}},
		{"resolve_assumptions", args{"ledgerPath": l.O + "/a.json", "resolutions": []args{{"id": "length", "confirm": true}}}},
	} {
		c.Call(call.tool, call.args).Refused(diag.PathDenied, l.O)
		native.Call(call.tool, call.args).OK()
	}
	tools := c.Tools()
	for name, want := range map[string]string{
		"trace_from_image": "imageUrl", "resolve_assumptions": "ledgerPath", "design_loop": "attempts.visualReview.checks.screenshotPath",
		"get_selection": "studio_url", "set_selection": "studio_url", "ray_pick": "studio_url",
	} {
		if _, note, _ := strings.Cut(tools[name].Description, "\n\nSANDBOX MODE:"); !strings.Contains(note, want) {
			t.Errorf("want a last line with %s in %q", want, tools[name].Description)
		}
	}
}

func TestEveryPathOfADesignLoopIsCheckedFirst(t *testing.T) {
	l, c := spacious(t)
	// request has two good attempts. The path of the second, or the record, that is named lies outside the workspace.
	request := func(outside string) args {
		attempt := func(outside string) args {
			path := func(name, file string) string {
				if name == outside {
					return l.O + "/" + file
				}
				return file
			}
			var checks []args
			for code := range strings.FieldsSeq(designloop.VisualChecks) {
				checks = append(checks, args{"code": code, "passed": true, "finding": "A beam.", "screenshotPath": path("attempts.visualReview.checks.screenshotPath", "shape.png")})
			}
			return args{"file": path("attempts.file", "beam.kcad.ts"), "visualReview": args{
				"accepted": true, "findings": []string{"A beam."}, "checks": checks, "screenshotPath": path("attempts.visualReview.screenshotPath", "shape.png"),
			}}
		}
		record := "out/record.json"
		if outside == "outputRecordPath" {
			record = l.O + "/record.json"
		}
		return args{"goal": "A beam", "attempts": []args{attempt(""), attempt(outside)}, "outputRecordPath": record}
	}
	paths := []string{"attempts.file", "attempts.visualReview.screenshotPath", "attempts.visualReview.checks.screenshotPath", "outputRecordPath"}
	for _, name := range paths {
		c.Call("design_loop", request(name)).Refused(diag.PathDenied, "design_loop: "+name)
	}
	c.Close()
	if l.Sh("ksupervise audit show --json | grep -e --script-engine").Exit(1); l.Exists("out") {
		t.Error("a refused call wrote its record")
	}

	c = l.MCP(l.W, "kernelcad", "mcp", "--sandbox")
	c.Call("design_loop", request("")).OK(`"finalAttemptId":"01"`)
	if quiet(t, c); !strings.Contains(l.Read("out/record.json"), `"status": "passed"`) {
		t.Errorf("the record is %s", l.Read("out/record.json"))
	}
	c.Call("design_loop", args{"goal": "A part", "attempts": []args{{"code": "return await lib.fromSTEP('" + l.O + "/a.step')"}}}).Refused(diag.PathDenied, "script asset")
	c.Close()
	l.Sh("ksupervise audit show --json").Prints("--script-engine")
	native := l.MCP(l.W, "kernelcad", "mcp")
	for _, name := range paths {
		native.Call("design_loop", request(name)).OK()
	}
}
