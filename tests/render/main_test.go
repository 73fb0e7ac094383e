// Package render tests kernelcad render and animate, under the supervisor.
package render

import (
	"encoding/json"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ksupervise/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "./cmd/ksupervise", "./cmd/kernelcad") }

// stack is a red plate of 80 x 40 x 10, with a blue block on its right end and a green tube on its left.
const stack = `
const a = assembly('stack');
a.part('plate', box(80, 40, 10).color('#d02020'));
a.part('block', box(20, 20, 30).color('#2020d0'), { at: [60, 0, 10] });
a.part('tube', cylinder(20, 10).subtract(cylinder(20, 5)).color('#20b020'), { at: [15, 25, 10] });
return a.model();
`

// slider returns a script in which a blue cube of 10 mm slides along X to a given place. A green stop begins at x = 50.
func slider(to int) string {
	return fmt.Sprintf(`
const travel = param('travel', 0, { min: 0, max: 60 });
const a = assembly('slider');
const along = (value) => ({ type: 'axis', origin: { kind: 'vec3', value }, axis: [1, 0, 0] });
a.part('rail', box(70, 10, 4).color('#d02020')).connector('way', along([0, 0, 4]));
a.part('cube', box(10, 10, 10).color('#2020d0')).connector('way', along([0, 0, 0]));
a.part('stop', box(20, 10, 10).color('#20b020'), { at: [50, 0, 4] });
a.mate('slide', 'rail.way', 'cube.way', 'prismatic', { pose: travel });
animationView({ param: 'travel', from: 0, to: %d, durationMs: 500, fps: 10 });
return a.model();
`, to)
}

// newLab returns a lab with the script m.kcad.ts, and a temporary directory of its own.
func newLab(t *testing.T, script string) *harness.Lab {
	t.Helper()
	l := harness.NewLab(t)
	l.Write("m.kcad.ts", script)
	l.Sh("mkdir $HOME/tmp").Exit(0)
	l.Env = append(l.Env, "TMPDIR="+l.H+"/tmp")
	return l
}

// supervised runs kernelcad under the supervisor. The arguments are a shell's words.
func supervised(l *harness.Lab, arguments string) harness.Result {
	l.T.Helper()
	return l.Sh("rm -f $O/audit.jsonl; exec ksupervise --audit $O/audit.jsonl kernelcad " + arguments)
}

// A record is a line of the audit log.
type record struct {
	Event, Exe, Op, Decision, Address, Reason string
	PID, PPID                                 int
	Argv                                      []string
}

func auditLog(l *harness.Lab) []record {
	l.T.Helper()
	var records []record
	for line := range strings.Lines(l.Read(l.O + "/audit.jsonl")) {
		records = append(records, decode[record](l.T, line))
	}
	return records
}

// helpers returns the records of the programs that kernelcad itself started.
func helpers(l *harness.Lab, name string) []record {
	l.T.Helper()
	records := auditLog(l)
	kernelcad := records[slices.IndexFunc(records, func(r record) bool { return r.Event == "process.exec" && filepath.Base(r.Exe) == "kernelcad" })]
	return slices.DeleteFunc(records, func(r record) bool {
		return r.Event != "process.exec" || r.PPID != kernelcad.PID || !strings.HasPrefix(filepath.Base(r.Exe), name)
	})
}

func decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

func near(t testing.TB, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s is %.4g; want %.4g ± %.2g", what, got, want, tolerance)
	}
}

// A picture is a PNG file, or a part of one.
type picture struct {
	image.Image
	area image.Rectangle
}

func load(l *harness.Lab, name string, width, height int) picture {
	l.T.Helper()
	decoded, err := png.Decode(strings.NewReader(l.Read(name)))
	harness.Must(l.T, err)
	if size := decoded.Bounds().Size(); size != image.Pt(width, height) {
		l.T.Fatalf("%s has the size %v; want %d x %d", name, size, width, height)
	}
	return picture{decoded, decoded.Bounds()}
}

// tile returns a quarter of a sheet.
func (p picture) tile(i int) picture {
	size := p.area.Size().Div(2)
	return picture{p.Image, image.Rectangle{Max: size}.Add(image.Pt(i%2*size.X, i/2*size.Y))}
}

func (p picture) at(x, y int) color.NRGBA {
	return color.NRGBAModel.Convert(p.At(p.area.Min.X+x, p.area.Min.Y+y)).(color.NRGBA)
}

// A patch is the pixels of some colour: their number, their centre and the box round them.
type patch struct {
	pixels, x, y float64
	box          image.Rectangle
}

func (p picture) find(match func(color.NRGBA) bool) (found patch) {
	for y := range p.area.Dy() {
		for x := range p.area.Dx() {
			if match(p.at(x, y)) {
				found = patch{found.pixels + 1, found.x + float64(x) + 0.5, found.y + float64(y) + 0.5, found.box.Union(image.Rect(x, y, x+1, y+1))}
			}
		}
	}
	found.x, found.y = found.x/found.pixels, found.y/found.pixels
	return found
}

func stands(out, a, b uint8) bool { return int(out) > int(max(a, b))+45 }
func red(c color.NRGBA) bool      { return stands(c.R, c.G, c.B) }
func green(c color.NRGBA) bool    { return stands(c.G, c.R, c.B) }
func blue(c color.NRGBA) bool     { return stands(c.B, c.R, c.G) }

// nothingLeft demands that no process of the lab runs, and that the workspace and the temporary directory hold only the named files.
func nothingLeft(l *harness.Lab, files ...string) {
	l.T.Helper()
	harness.Eventually(l.T, "the helpers end", func() bool { return len(processes(l, "")) == 0 })
	found := strings.Fields(l.Sh(`find . $HOME/tmp -mindepth 1 -path ./.kernelcad-sandbox -prune -o -printf '%P\n'`).Exit(0).Stdout)
	files = append(files, "m.kcad.ts")
	slices.Sort(found)
	if slices.Sort(files); !slices.Equal(found, files) {
		l.T.Errorf("files: %q; want %q", found, files)
	}
}

// processes returns the directories in /proc of the lab's processes whose command line holds the text.
func processes(l *harness.Lab, text string) (found []string) {
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		command, _ := os.ReadFile(dir + "/cmdline")
		environment, _ := os.ReadFile(dir + "/environ")
		if strings.Contains(string(command)+string(environment), filepath.Dir(l.W)+"/") && strings.Contains(string(command), text) {
			found = append(found, dir)
		}
	}
	return found
}
