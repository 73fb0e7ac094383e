package mcp

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"ksupervise/tests/harness"
)

// A viewing is an agent's server, and the user's browser on its viewer. The canvas is 800 by 700.
type viewing struct {
	t      *testing.T
	lab    *harness.Lab
	client *harness.Client
	do     func(expression string) string
}

func view(t *testing.T, code string) viewing {
	t.Parallel()
	l := harness.NewLab(t)
	// The kernel that finds the file hold renames it, and waits until that is gone.
	harness.Must(t, os.Chmod(l.Write("kernel", `#!/bin/sh
if [ -e "$W/hold" ] && mv "$W/hold" "$W/held"; then while [ -e "$W/held" ]; do sleep 0.2; done; fi
exec occt-draw "$@"`), 0o755))
	l.Env = append(l.Env, "KERNELCAD_OCCT_DRAW="+l.Path("kernel"))
	c := l.MCP(l.W, "ksupervise", "kernelcad", "mcp")
	v := viewing{t, l, c, browse(l, at(c.Call("evaluate_script", args{"code": code}).OK(), "viewerUrl").(string))}
	v.shows("#status", "Up to date.")
	return v
}

func (v viewing) shows(element, text string) {
	v.t.Helper()
	v.do(fmt.Sprintf(`void await page.locator(%q, {hasText: %q}).waitFor()`, element, text))
}

func (v viewing) lacks(element string) {
	v.t.Helper()
	v.do(fmt.Sprintf(`void await page.locator(%q).waitFor({state: "hidden"})`, element))
}

// pixel waits until a condition on the r, g and b of a pixel holds.
func (v viewing) pixel(x, y int, condition string) {
	v.t.Helper()
	v.do(fmt.Sprintf(`void await page.waitForFunction(() => { const [r, g, b] = document.querySelector("canvas").getContext("2d").getImageData(%d, %d, 1, 1).data; return %s })`, x, y, condition))
}

func (v viewing) press(button string) {
	v.t.Helper()
	v.do(fmt.Sprintf(`page.getByRole("button", {name: %q, exact: true}).first().click()`, button))
}

// load evaluates a script, and waits until the page shows a model of that size.
func (v viewing) load(code, size string) {
	v.t.Helper()
	v.client.Call("evaluate_script", args{"code": code}).OK()
	v.shows("#size", size)
	v.shows("#status", "Up to date.")
}

// agentSelects selects the first face that a ray meets.
func (v viewing) agentSelects(origin, direction [3]float64) {
	v.t.Helper()
	hits := v.client.Call("ray_pick", args{"origin": origin, "direction": direction}).OK()
	v.client.Call("set_selection", at(hits, "hits", 0, "set_selection").(map[string]any)).OK()
}

// clicks clicks, and demands a detail of what that selects. Nothing may be selected before.
func (v viewing) clicks(x, y int, detail, want string) {
	v.t.Helper()
	v.do(fmt.Sprintf(`page.mouse.click(%d, %d)`, x, y))
	v.shows("#selection", ":")
	if r := v.client.Call("get_selection", nil).OK(); fmt.Sprint(at(r, "details", 0, detail)) != want {
		v.t.Fatalf("want %s %s, got %s", detail, want, r.Text())
	}
}

// escapes presses Esc, while a button has the focus.
func (v viewing) escapes() {
	v.t.Helper()
	v.do(`page.getByRole("button", {name: "Fit"}).press("Escape")`)
	v.lacks("#selection li")
}

const orange, blue = "r > 1.5 * b", "b > 1.5 * r"

func TestWhatIsSelectedCanBeSeen(t *testing.T) {
	v := view(t, `return {lid: box(300, 200, 2).translate(0, 0, 30), rib: box(100, 60, 30).translate(100, 70, 0)}`)
	v.press("Top")
	v.clicks(313, 350, "centroid", "[150 100 32]") // over an edge of the rib
	v.escapes()

	v.agentSelects([3]float64{150, 100, -9}, [3]float64{0, 0, 1})
	v.shows("#unseen", "out of sight (dashed): rib")
	v.client.Call("set_selection", args{"model_generation": 1, "selection": args{"shapeIndex": 1, "kind": "face", "id": 5}}).OK()
	v.shows("#unseen", "rib: face 5")
	v.press("Show") // the lid lies on that face
	v.shows("#hidden", "1 of 2 parts hidden")
	v.lacks("#unseen")

	v.load(`return box(400, 300, 1)`, "400 × 300 × 1 mm")
	v.lacks("#hidden")
	v.press("Top")
	v.agentSelects([3]float64{200, 150, -9}, [3]float64{0, 0, 1})
	v.shows("#unseen", "out of sight")
	if coloured := v.do(`page.evaluate(() => { const [r, g, b] = document.querySelector("canvas").getContext("2d").getImageData(400, 350, 1, 1).data; return ` + orange + ` })`); coloured != "false" {
		t.Error("the bottom's highlight shows on the top")
	}
	v.press("Bottom")
	v.pixel(400, 350, orange)
	v.lacks("#unseen")

	v.load(`return box(40, 40, 40).subtract(cylinder(50, 5).translate(8, 8, -5)).color('#ff7a1a')`, "40 × 40 × 40 mm")
	for button, normal := range map[string]string{"Back": "[0 1 0]", "Left": "[-1 0 0]", "Bottom": "[0 0 -1]"} {
		v.press(button)
		v.clicks(400, 350, "normal", normal)
		v.pixel(400, 350, blue)
		v.escapes()
	}
	v.press("Top")
	v.clicks(336, 459, "radius", "5")
	v.shows("#selection", "radius 5 mm (⌀10)")
	if faults := v.do("faults"); faults != "[]" {
		t.Errorf("the page complained: %s", faults)
	}
}

func TestThePageShowsTheLatestModel(t *testing.T) {
	const cube = `return box(SIZE, SIZE, SIZE).color('#2040e0')`
	sized := func(size string) string { return strings.ReplaceAll(cube, "SIZE", size) }
	v := view(t, sized("10"))
	const background = "r > 200"

	// Keys pan, also while a button has the focus. A new model comes into view, whether it was panned away or hidden.
	v.press("Front")
	v.pixel(400, 350, blue)
	v.do(`{ for (let i = 0; i < 20; i++) await page.keyboard.press("Shift+ArrowLeft") }`)
	v.pixel(400, 350, background)
	v.load(sized("10.5"), "10.5 × 10.5")
	v.pixel(400, 350, blue)
	v.do(`page.getByLabel("The model", {exact: true}).last().uncheck()`)
	v.pixel(400, 350, background)
	v.load(sized("11"), "11 × 11")
	v.pixel(400, 350, blue)

	// A failure has its own name, and goes with the next success. The status stays in sight beside a long list.
	v.lab.Write("broken.kcad.ts", "return box(-1, 1, 1)")
	v.load(`const a = assembly('Bracket 1/4 in'); for (let i = 0; i < 40; i++) a.part('p' + i, box(1, 1, 1).translate(2 * i, 0, 0)); return a.model()`, "79 × 1 × 1")
	v.shows("#name", "Bracket 1/4 in")
	v.client.Call("evaluate_script", args{"file": "broken.kcad.ts"})
	v.shows("#name", "broken.kcad.ts")
	v.shows("#status", "last model that worked: Bracket 1/4 in")
	v.shows("#diagnostics", "feature.invalid-args")
	v.do(`page.getByLabel("p39").scrollIntoViewIfNeeded()`)
	if got := v.do(`(await page.locator("#status").boundingBox()).y > 0`); got != "true" {
		t.Error("the status has scrolled out of sight")
	}

	// A slow evaluation ends after a newer one.
	v.lab.Write("hold", "")
	slow := v.client.Start("evaluate_script", args{"code": sized("12")})
	harness.Eventually(t, "the slow kernel starts", func() bool { return v.lab.Exists("held") })
	v.shows("#status", "Building")
	v.lacks("#diagnostics li")
	v.load(sized("13"), "13 × 13")
	harness.Must(t, os.Remove(v.lab.Path("held")))
	slow().OK("keeps the model of a later call")
	v.client.Call("ray_pick", args{"origin": []int{1, 1, 20}, "direction": []int{0, 0, -1}}).OK(`"distance":7,`)

	// A browser has six connections for one server.
	v.do(`{ for (let i = 0; i < 6; i++) { const tab = await page.context().newPage(); await tab.setViewportSize({width: 200, height: 200}); await tab.goto(page.url()); await tab.getByText("Up to date.").waitFor() } }`)
	v.load(sized("14"), "14 × 14")
	v.do(`{ for (const tab of page.context().pages()) await tab.getByText("14 × 14").waitFor() }`)
	if faults := v.do("faults"); faults != "[]" {
		t.Errorf("the page complained: %s", faults)
	}
}
