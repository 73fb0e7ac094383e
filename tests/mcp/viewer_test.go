package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"ksupervise/diag"
	"ksupervise/tests/harness"
)

// browse opens a page in the user's own, unsupervised Chromium. The function
// that it returns evaluates an expression of tests/node/browser.js, and gives the value as text.
func browse(l *harness.Lab, address string) func(expression string) string {
	cmd := l.Command("node", harness.Node(l.T, "browser.js"), address)
	stdin, err := cmd.StdinPipe()
	harness.Must(l.T, err)
	stdout, err := cmd.StdoutPipe()
	harness.Must(l.T, err)
	cmd.Stderr = os.Stderr
	harness.Must(l.T, cmd.Start())
	l.T.Cleanup(func() {
		_ = stdin.Close()
		_ = cmd.Wait() // every step was judged by its reply
	})
	replies := json.NewDecoder(stdout)
	return func(expression string) string {
		l.T.Helper()
		var reply struct{ Value, Error any }
		_, err := fmt.Fprintln(stdin, expression)
		harness.Must(l.T, err)
		if harness.Must(l.T, replies.Decode(&reply)); reply.Error != nil {
			l.T.Fatalf("%s: %s", expression, reply.Error)
		}
		return fmt.Sprint(reply.Value)
	}
}

func TestAClickInTheViewerReachesTheAgent(t *testing.T) {
	l, c := start(t)
	const stack = `console.log(param('<i>height</i>', 10).value);
		return {base: box(60, 60, 5, true), '<b>cap</b>': box(20, 20, HEIGHT).translate(-10, -10, 2.5).color('#2040e0')};`
	evaluate := func(height string) harness.ToolResult {
		return c.Call("evaluate_script", args{"code": strings.Replace(stack, "HEIGHT", height, 1)})
	}
	address := at(evaluate("10").OK(), "viewerUrl").(string)
	do := browse(l, address)
	shows := func(list, text string) {
		t.Helper()
		do(fmt.Sprintf(`void await page.locator(%q, {hasText: %q}).waitFor()`, list, text))
	}
	// The canvas is 800 by 700, and the model's middle is in its middle.
	const click, middle = `page.mouse.click(400, 350)`, `document.querySelector("canvas").getContext("2d").getImageData(400, 350, 1, 1).data`
	turns := func(condition string) {
		t.Helper()
		do(`void await page.waitForFunction(() => { const [r, g, b] = ` + middle + `; return ` + condition + ` })`)
	}
	selected := func(part, centroid string) {
		t.Helper()
		shows("#selection", part+": face")
		if r := c.Call("get_selection", nil).OK(); at(r, "details", 0, "part") != part || fmt.Sprint(at(r, "details", 0, "centroid")) != centroid {
			t.Fatalf("want the face of %s at %s, got %s", part, centroid, r.Text())
		}
	}
	shows("#parts", "<b>cap</b>")
	shows("#params", "<i>height</i>")
	turns("b > 2 * r")
	do(`page.mouse.move(400, 200).then(() => page.mouse.down()).then(() => page.mouse.move(400, 600, {steps: 2})).then(() => page.mouse.up())`)
	c.Call("get_selection", nil).OK(`"selection":null`)
	do(click) // the drag has turned the top to the front
	selected("<b>cap</b>", "[0 0 12.5]")
	turns("r > 2 * b")

	do(`page.getByLabel("<b>cap</b>").uncheck()`)
	do(click)
	selected("base", "[0 0 2.5]")
	do(`page.getByLabel("<b>cap</b>").check()`)

	if r := evaluate("-1"); at(r, "ok") != false || at(r, "viewerUrl") != nil {
		t.Fatalf("got %s", r.Text())
	}
	shows("#diagnostics", "feature.invalid-args")
	shows("#status", "last model that worked")
	selected("base", "[0 0 2.5]")

	evaluate("30").OK(address)
	shows("#size", "60 × 60 × 35 mm")
	shows("#status", "Up to date")
	c.Call("get_selection", nil).OK(`"selection":null`, `"modelGeneration":2`)
	hit := c.Call("ray_pick", args{"origin": []int{0, 0, 100}, "direction": []int{0, 0, -1}}).OK()
	c.Call("set_selection", at(hit, "hits", 0, "set_selection").(map[string]any)).OK()
	selected("<b>cap</b>", "[0 0 32.5]")
	turns("r > 2 * b")

	// Textures reach the page too, within its content policy.
	var green bytes.Buffer
	harness.Must(t, png.Encode(&green, image.NewPaletted(image.Rect(0, 0, 2, 2), color.Palette{color.RGBA{0, 200, 0, 255}})))
	l.Write("green.png", green.String())
	c.Call("evaluate_script", args{"code": "return box(9, 9, 9).wrapTexture({path: 'green.png'}, {type: 'box'})"}).OK()
	turns("g > 2 * r && g > 2 * b")
	if faults := do("faults"); faults != "[]" {
		t.Errorf("the page complained: %s", faults)
	}

	quiet(t, c)
	c.Close()
	shows("#status", "cannot be reached")
	l.Sh("ksupervise audit show --json").Prints(`"listen"`, "127.0.0.1:")
	secret := address[strings.Index(address, "=")+1 : strings.Index(address, "&")]
	l.Sh("grep -r " + secret + " $HOME/.local/state/ksupervise $W").Exit(1)
}

func TestAStudioNeedsTheLoopbackSetting(t *testing.T) {
	var requests atomic.Int32
	var posted atomic.Value
	studio := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		body, _ := io.ReadAll(r.Body)
		switch posted.Store(string(body)); r.URL.String() {
		case "/__kernelcad/session?script=beam.kcad.ts":
			fmt.Fprint(w, `{"sessionToken": "abc"}`)
		case "/__kernelcad/selection?session=abc":
			fmt.Fprint(w, `{"ok": true, "selection": {"shapeIndex": 0, "kind": "edge", "id": 4, "featureId": "box_1"}, "revision": 3, "modelGeneration": 7}`)
		default:
			http.NotFound(w, r)
		}
	}))
	defer studio.Close()
	l, c := start(t)
	get := args{"studio_url": studio.URL, "session": "abc"}
	pick := args{"studio_url": studio.URL, "file": "beam.kcad.ts", "origin": []int{5, 5, 50}, "direction": []int{0, 0, -1}}
	for tool, arguments := range map[string]args{"get_selection": get, "ray_pick": pick, "set_selection": {"studio_url": studio.URL, "model_generation": 7}} {
		c.Call(tool, arguments).Refused(diag.NetworkDenied, "studio_url", "KERNELCAD_SANDBOX_ALLOW_LOOPBACK=1")
	}
	if requests.Load() != 0 {
		t.Fatal("a refused call reached the Studio")
	}
	// Without a Studio, a ray needs no socket. Its hits can be selected only once the viewer shows that model.
	delete(pick, "studio_url")
	if r := c.Call("ray_pick", pick).OK(`"distance":40`, `"feature_id":"box_1"`); strings.Contains(r.Text(), "set_selection") {
		t.Errorf("got %s", r.Text())
	}
	c.Call("evaluate_script", args{"file": "beam.kcad.ts"}).OK()
	c.Call("ray_pick", pick).OK(`"set_selection":{"model_generation":1,`)
	pick["studio_url"] = studio.URL

	for _, command := range []string{
		"env KERNELCAD_SANDBOX_ALLOW_LOOPBACK=1 kernelcad mcp --sandbox", "ksupervise --allow-connect " + studio.Listener.Addr().String() + " kernelcad mcp", "kernelcad mcp",
	} {
		c := l.MCP(l.W, strings.Fields(command)...)
		c.Call("get_selection", get).OK(`"kind":"edge"`, `"modelGeneration":7`)
		c.Call("set_selection", at(c.Call("ray_pick", pick).OK(), "hits", 0, "set_selection").(map[string]any)).OK()
		if body := posted.Load().(string); !strings.Contains(body, `"kind":"face"`) || !strings.Contains(body, `"model_generation":7`) {
			t.Errorf("%s posted %s", command, body)
		}
		quiet(t, c)
		if command != "kernelcad mcp" {
			c.Call("get_selection", args{"studio_url": "http://studio.invalid"}).Refused(diag.NetworkDenied)
		}
		c.Close()
	}
}

func TestAServerThatCannotListen(t *testing.T) {
	t.Parallel()
	l := harness.NewLab(t)
	// In a new network namespace loopback is down. Older kernels let a socket bind to it all the same, so its ports are taken away too.
	const closed = "echo 40000 40000 >/proc/sys/net/ipv4/ip_local_port_range && echo 40000 >/proc/sys/net/ipv4/ip_local_reserved_ports && exec kernelcad mcp"
	c := l.MCP(l.W, "unshare", "-rn", "sh", "-c", closed)
	if r := c.Call("evaluate_script", args{"code": beam}).OK(`"viewerError":"the viewer cannot listen`); at(r, "viewerUrl") != nil {
		t.Errorf("got %s", r.Text())
	}
	c = l.MCP(l.W, "env", "KERNELCAD_VIEWER=off", "kernelcad", "mcp")
	if r := c.Call("evaluate_script", args{"code": beam}).OK(); strings.Contains(r.Text(), "viewer") || !strings.Contains(c.Call("get_selection", nil).Text(), "is off") {
		t.Errorf("got %s", r.Text())
	}
}
