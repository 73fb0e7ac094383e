package render

import (
	"fmt"
	"image/gif"
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"

	"ksupervise/tests/harness"
)

type capture struct {
	OK, Verified, VerifySkipped bool
	OutPath, FailureKind        string
	FrameCount                  int
	DurationMs, FPS             float64
	Collisions                  []struct {
		TMs, VolumeMm3 float64
		A, B           string
	}
	Diagnostics []struct{ Code string }
}

func frame(l *harness.Lab, i int) picture {
	l.T.Helper()
	return load(l, fmt.Sprintf("f/frame-%04d.png", i), 250, 250)
}

func TestVideo(t *testing.T) {
	l := newLab(t, slider(40)) // it ends touching the stop
	c := decode[capture](t, supervised(l, "animate m.kcad.ts --json --lock-frame --pose 0,0"+small).Exit(0).NoAlarm().Stdout)
	if !c.OK || !c.Verified || c.OutPath != "m-animation.mp4" || c.FrameCount != 5 || c.FPS != 10 || c.DurationMs != 500 {
		t.Errorf("%+v", c)
	}
	for _, name := range []string{"occt-draw", "chrom", "ffmpeg"} {
		if n := len(helpers(l, name)); n != 1 {
			t.Errorf("the log has %d starts of %s", n, name)
		}
	}
	nothingLeft(l, "m-animation.mp4")

	l.Sh("ffprobe -v error -count_frames -show_entries stream=codec_name,pix_fmt,r_frame_rate,nb_read_frames -of csv m-animation.mp4").Prints("h264,yuv420p,10/1,5")
	l.Sh("mkdir f; ffmpeg -v error -i m-animation.mp4 -start_number 0 f/frame-%04d.png").Exit(0)
	for i := range 5 {
		near(t, fmt.Sprint("the cube's x in frame ", i), 35+(frame(l, i).find(blue).x-125)*70/190, float64(5+10*i), 0.5)
	}
}

func TestCollisions(t *testing.T) {
	l := newLab(t, slider(60))
	c := decode[capture](t, supervised(l, "animate m.kcad.ts --json --frames f"+small).Exit(1).NoAlarm().Stdout)
	if !c.OK || c.Verified || len(c.Collisions) != 2 || len(c.Diagnostics) != 1 || c.Diagnostics[0].Code != "animation.collision" {
		t.Fatalf("%+v", c)
	}
	for i, hit := range c.Collisions {
		if hit.A != "cube" || hit.B != "stop" {
			t.Errorf("%+v", hit)
		}
		near(t, "the time", hit.TMs, []float64{375, 500}[i], 0)
		near(t, "the volume", hit.VolumeMm3, []float64{500, 1000}[i], 1e-3)
	}
	if frame(l, 0).find(blue).x >= frame(l, 2).find(blue).x || len(helpers(l, "ffmpeg")) > 0 {
		t.Error("the frames do not show the motion, or ffmpeg ran")
	}

	// The last key is checked, whatever the stride. The frames of the longer film are pointed out.
	l.Sh("kernelcad animate m.kcad.ts --frames f --fps 4 --verify-every 100"+small).Exit(1).
		Says(`"cube" and "stop" collide, first at 500 ms`, "animation.frames.stale").Prints("Wrote f (2 frames")

	// A refusal is followed by the words of the failure, not by those of a collision.
	standIn(l, "KERNELCAD_CHROMIUM", `touch "$O/copy"`)
	supervised(l, "animate m.kcad.ts --json --frames f --fps 2"+small).Exit(2).Prints("cli.sandbox-path-denied", "Then: chromium")
}

func TestHingeAndGeometryTracks(t *testing.T) {
	l := newLab(t, `
const angle = param('angle', 0), height = param('height', 10);
const a = assembly();
const pin = (value) => ({ type: 'axis', origin: { kind: 'vec3', value }, axis: [0, -1, 0] });
a.part('post', box(10, 10, height).color('#d02020')).connector('pin', pin([30, 0, 0]));
a.part('arm', box(40, 10, 4).color('#2020d0')).connector('pin', pin([0, 0, 0]));
a.mate('hinge', 'post.pin', 'arm.pin', 'revolute', { pose: angle });
animationView({ fps: 10, tracks: [
  { param: 'angle', keys: [{ atMs: 0, value: 0 }, { atMs: 100, value: 90, ease: 'step' }] },
  { param: 'height', keys: [{ atMs: 0, value: 10 }, { atMs: 300, value: 50, ease: 'easeIn' }] },
] });
return a.model();`)
	c := decode[capture](t, supervised(l, "animate m.kcad.ts --json --no-verify --frames f --pose 0,0"+small).Exit(0).NoAlarm().Stdout)
	if c.Verified || !c.VerifySkipped || c.FrameCount != 3 {
		t.Errorf("%+v", c)
	}
	const mm = 70.0 / 190
	for i, want := range [][2]float64{{10, 4}, {20, 40}, {50, 40}} {
		near(t, fmt.Sprint("the post's height in frame ", i), float64(frame(l, i).find(red).box.Dy())*mm, want[0], 1)
		near(t, fmt.Sprint("the arm's height in frame ", i), float64(frame(l, i).find(blue).box.Dy())*mm, want[1], 1)
	}
}

func TestTurntableOnATerminal(t *testing.T) {
	l := newLab(t, stack)
	cmd := l.Command(strings.Fields("ksupervise kernelcad animate m.kcad.ts t.gif --turntable --duration-ms 800 --fps 5 --pose 0,0 --hide tube" + small)...)
	terminal, err := pty.Start(cmd)
	harness.Must(t, err)
	defer terminal.Close()
	shown, _ := io.ReadAll(terminal) // it ends with EIO
	if err := cmd.Wait(); err != nil || !strings.Contains(string(shown), "] 2/4") || !strings.Contains(string(shown), "Wrote t.gif") || strings.Contains(string(shown), "sandbox-") {
		t.Fatalf("%v: %q", err, shown)
	}
	film, err := gif.DecodeAll(strings.NewReader(l.Read("t.gif")))
	if err != nil || len(film.Image) != 4 || film.Delay[0] != 20 || film.LoopCount != 0 {
		t.Fatalf("%v: %+v", err, film)
	}
	l.Sh("mkdir f; ffmpeg -v error -i t.gif -start_number 0 f/frame-%04d.png").Exit(0)
	// The plate's diagonal fills the picture.
	for i, want := range []float64{30, -10, -30, 10} {
		near(t, fmt.Sprint("the block's x in frame ", i), (frame(l, i).find(blue).x-125)*89.44/190, want, 1)
	}
}

// The left part is a union of red and green, and keeps both. The grey cube turns blue, and the black one glows blue.
func TestColourTracks(t *testing.T) {
	l := newLab(t, `
		const cube = (x, color) => box(10, 10, 10).translate(x, 0, 0).color(color);
		const keys = (from) => [{atMs: 0, value: from}, {atMs: 200, value: '#00f'}];
		animationView({fps: 10, tracks: [{target: 'PAINT*', channel: 'color', keys: keys('#888')}, {target: 'lamp', channel: 'emissive', keys: keys('#000')}]});
		return {pair: cube(0, '#f00').union(cube(10, '#0f0')), painted: cube(25, '#888'), lamp: cube(40, '#000')};`)
	supervised(l, "animate m.kcad.ts --frames f --lock-frame --pose 0,0"+small).Exit(0).NoAlarm()
	first, last := frame(l, 0), frame(l, 1)
	cube := first.find(red).pixels
	near(t, "the green pixels, in cubes", last.find(green).pixels/cube, 1, 0.1)
	near(t, "the blue pixels at first, in cubes", first.find(blue).pixels/cube, 0, 0.1)
	near(t, "the blue pixels at last, in cubes", last.find(blue).pixels/cube, 2, 0.2)
}
