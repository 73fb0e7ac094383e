// Package trace finds the outline of a shape in a picture, offline, and keeps a
// ledger of what was seen and what was only assumed.
package trace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"slices"
	"time"

	"ksupervise/diag"
	"ksupervise/internal/cad/sandbox"
)

// The codes of Trace's diagnostics.
const (
	invalidURL     = "tool.trace-from-image.invalid-image-url"
	fetchFailed    = "tool.trace-from-image.image-fetch-failed"
	backendFailed  = "tool.trace-from-image.backend-failed"
	timedOut       = "tool.trace-from-image.trace-timeout"
	cannotLabel    = "tool.trace-from-image.opencv-cannot-label"
	darkBackground = "tool.trace-from-image.dark-background"
	coarseOutline  = "tool.trace-from-image.coarse-outline"
)

const (
	// offline is the name of the one back end that is built. It is kernelCAD's name for it; OpenCV is not used.
	offline          = "opencv"
	defaultWaypoints = 12
	timeLimit        = 20 * time.Second
	// closeEnough is the distance from the traced edge, in pixels, beyond which an outline is called coarse.
	closeEnough = 2
)

// A Request says what to trace. Only Image is required.
type Request struct {
	Image        string // a path or a data: URL
	Features     []Wanted
	MaxWaypoints int    // at least 3
	Backend      string // auto, opencv, vision-llm or hybrid
	Anchor       *Anchor
	Priors       []Prior
	NeedScale    bool // a missing scale is an error, not a warning
}

// A Wanted feature is one that the caller asks for.
type Wanted struct {
	Label, Kind string
	HasRegion   bool // the caller said where it is, which only a hosted back end could use
}

// A Feature is a traced outline. Its waypoints run clockwise, from 0 to 1 across the picture and from the top down.
type Feature struct {
	Label      string  `json:"label"`
	Kind       string  `json:"kind"`
	Waypoints  []point `json:"waypoints"`
	Confidence float64 `json:"confidence"`
	Backend    string  `json:"backend"`
	Deviation  float64 `json:"maxDeviationPx"` // of the traced edge from the waypoints' polygon
}

// A Result is what was traced.
type Result struct {
	Features    []Feature          `json:"features"`
	ImageDims   [2]int             `json:"imageDims"`
	Ledger      Ledger             `json:"ledger"`
	Diagnostics []*diag.Diagnostic `json:"-"`
}

// Trace outlines the largest dark region of a picture.
func Trace(ctx context.Context, request Request) (*Result, error) {
	ctx, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	result, err := trace(ctx, request)
	if errors.Is(err, context.DeadlineExceeded) {
		err = diag.New(timedOut, fmt.Sprintf("Tracing did not finish within %v.", timeLimit), "Use a smaller picture, or fewer waypoints.")
	}
	return result, err
}

func trace(ctx context.Context, request Request) (*Result, error) {
	if len(request.Features) == 0 {
		request.Features = []Wanted{{Label: "silhouette", Kind: "silhouette"}}
	}
	backend := cmp.Or(request.Backend, "auto")
	if backend != "auto" && backend != offline {
		return nil, hosted("The back end " + backend)
	}
	picture, err := load(ctx, request.Image)
	if err != nil {
		return nil, err
	}
	needsLabels := slices.ContainsFunc(request.Features, func(w Wanted) bool { return w.Kind == "point" || w.Kind == "bbox" })
	switch {
	case backend == offline:
	case !plainBackground(picture):
		return nil, hosted("The picture's background is not plain, so auto chooses the back end vision-llm, which")
	case needsLabels:
		return nil, hosted("For points and boxes auto chooses the back end hybrid, which")
	}
	result := &Result{ImageDims: [2]int{picture.Rect.Dx(), picture.Rect.Dy()}}
	outline, err := result.outline(ctx, picture, cmp.Or(request.MaxWaypoints, defaultWaypoints))
	if err != nil {
		return nil, err
	}
	for _, wanted := range request.Features {
		outline.Label, outline.Kind = wanted.Label, wanted.Kind
		result.Features = append(result.Features, outline)
	}
	if needsLabels || len(request.Features) > 1 || request.Features[0].HasRegion {
		result.note(diag.Warn, cannotLabel, "The offline back end cannot tell features or regions apart: each feature has the outline of the whole shape.", "Crop the picture to one feature, and trace each by itself.")
	}
	if result.Ledger, err = newLedger(result.Features, request.Anchor, request.Priors); err != nil {
		return nil, err
	}
	result.Diagnostics = append(result.Diagnostics, result.Ledger.unresolved(request.NeedScale)...)
	return result, nil
}

func hosted(subject string) error {
	return diag.New(sandbox.NotBuilt, subject+" needs a hosted model, and is not built.",
		"Pass backend: 'opencv', which works offline and outlines the largest dark region.")
}

func (r *Result) note(severity, code, message, hint string) {
	d := diag.New(code, message, hint)
	d.Severity = severity
	r.Diagnostics = append(r.Diagnostics, d)
}

// outline returns the shape's outline as a feature without a label.
func (r *Result) outline(ctx context.Context, picture *image.Gray, maxWaypoints int) (Feature, error) {
	shape, ok := darkPixels(picture)
	if !ok {
		return Feature{}, diag.New(backendFailed, "The picture has one shade only, so there is no shape to trace.", "Use a picture of a dark shape on a light, plain background.")
	}
	if shape.fillsBorder() {
		shape.invert()
		r.note(diag.Warn, darkBackground, "The picture is dark all round its edge, so the largest light region was traced.",
			"If the dark region is the shape, leave a light margin round it.")
	}
	start, err := shape.largestRegion(ctx)
	if err != nil {
		return Feature{}, err
	}
	corners, deviation, err := simplify(ctx, shape.edge(start), maxWaypoints)
	if err != nil {
		return Feature{}, err
	}
	if deviation > closeEnough {
		r.note(diag.Info, coarseOutline, fmt.Sprintf("With %d waypoints, the outline is up to %.1f pixels from the shape's edge.", len(corners), deviation),
			"Raise maxWaypointsPerFeature to follow it more closely.")
	}
	for i, p := range corners {
		corners[i] = point{round(p[0]/float64(shape.width), 6), round(p[1]/float64(shape.height), 6)}
	}
	return Feature{Waypoints: corners, Confidence: 1, Backend: offline, Deviation: round(deviation, 2)}, nil
}
