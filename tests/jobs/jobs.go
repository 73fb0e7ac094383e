// Package jobs holds the inputs of real jobs that the tests and benchmarks share.
package jobs

import (
	"embed"
	"image/png"
	"strings"

	"ksupervise/tests/harness"
)

//go:embed plate.geo beam.py screenshot.js
var files embed.FS

// Install puts the inputs into the lab's workspace.
func Install(l *harness.Lab) {
	entries, err := files.ReadDir(".")
	harness.Must(l.T, err)
	for _, entry := range entries {
		content, err := files.ReadFile(entry.Name())
		harness.Must(l.T, err)
		l.Write(entry.Name(), string(content))
	}
}

// CheckScreenshot demands that screenshot.js has drawn with WebGL.
func CheckScreenshot(l *harness.Lab) {
	l.T.Helper()
	shot, err := png.Decode(strings.NewReader(l.Read("shot.png")))
	harness.Must(l.T, err)
	if r, g, b, _ := shot.At(50, 50).RGBA(); r != 0 || g != 0xffff || b != 0 {
		l.T.Fatalf("the page is %v, not green", shot.At(50, 50))
	}
}
