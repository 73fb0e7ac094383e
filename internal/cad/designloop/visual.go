package designloop

import (
	"bytes"
	"context"
	"fmt"
	"image"
	_ "image/jpeg" // a format of screenshots
	_ "image/png"  // likewise
	"slices"
	"strings"

	_ "golang.org/x/image/webp" // likewise

	"ksupervise/diag"
	"ksupervise/internal/cad/model"
)

const (
	reviewIncomplete  = "assembly.visual.review-incomplete"
	evidenceWeak      = "assembly.visual.review-evidence-weak"
	checkFailed       = "assembly.visual.review-check-failed"
	maxScreenshotSize = 32 << 20
)

// VisualChecks are the checks that a visual review must have passed.
const VisualChecks = "main-object-count proportions-match-reference required-visible-features no-stray-or-floating-geometry " +
	"attachment-plausibility semantic-orientation-alignment device-depth-and-construction canonical-views-physically-coherent"

// A VisualReview is what the caller saw in a picture of an attempt. Its tags are also those of the MCP tool's schema.
type VisualReview struct {
	Accepted       bool          `json:"accepted"`
	ScreenshotPath string        `json:"screenshotPath" help:"The picture that you looked at."`
	Findings       []string      `json:"findings" help:"What you saw."`
	Checks         []VisualCheck `json:"checks"`
}

// A VisualCheck is one question of a visual review, and its answer.
type VisualCheck struct {
	Code           string `json:"code" need:"yes"`
	Passed         bool   `json:"passed" need:"yes"`
	Finding        string `json:"finding" help:"What you saw that decides it."`
	ScreenshotPath string `json:"screenshotPath"`
}

// problems says what is wrong with a review, which may be nil. Screenshots must
// be pictures; what they show is taken on the caller's word.
func (r *VisualReview) problems(ctx context.Context) (found []*diag.Diagnostic) {
	add := func(code, hint, format string, args ...any) {
		found = append(found, diag.New(code, fmt.Sprintf(format, args...), hint))
	}
	const howTo = "Look at a picture from render_preview, and give visualReview with accepted, screenshotPath, findings and these checks: " + VisualChecks + "."
	if r == nil {
		add(reviewIncomplete, howTo, "The attempt has no visual review.")
		return found
	}
	if !r.Accepted {
		add(checkFailed, "Change the model until the picture shows the goal.", "The visual review does not accept the attempt.")
	}
	var lacking []string
	if r.ScreenshotPath == "" {
		lacking = append(lacking, "screenshotPath")
	}
	if blank(strings.Join(r.Findings, "")) {
		lacking = append(lacking, "findings")
	}
	for code := range strings.FieldsSeq(VisualChecks) {
		if !slices.ContainsFunc(r.Checks, func(c VisualCheck) bool { return strings.EqualFold(strings.TrimSpace(c.Code), code) }) {
			lacking = append(lacking, "the check "+code)
		}
	}
	if lacking != nil {
		add(reviewIncomplete, "Add what it lacks.", "The visual review lacks %s.", strings.Join(lacking, ", "))
	}
	screenshots := []string{r.ScreenshotPath}
	for _, c := range r.Checks {
		if screenshots = append(screenshots, c.ScreenshotPath); !c.Passed {
			add(checkFailed, "Change the model, and look again.", "The visual check %.100s failed: %.1000q.", c.Code, c.Finding)
		} else if blank(c.Finding) {
			add(evidenceWeak, "Say what you saw.", "The visual check %.100s has no finding.", c.Code)
		}
	}
	slices.Sort(screenshots)
	for _, path := range slices.Compact(screenshots) {
		if problem := notAPicture(ctx, path); problem != "" {
			add(evidenceWeak, "Give the path of a picture from render_preview.", "%s", problem)
		}
	}
	return found
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

// notAPicture says why a path that is given does not lead to a picture, or returns "".
func notAPicture(ctx context.Context, path string) string {
	if path == "" {
		return ""
	}
	data, err := model.ReadFile(ctx, path, maxScreenshotSize)
	if err != nil {
		return model.Diagnose(err).Message
	}
	if _, _, err := image.DecodeConfig(bytes.NewReader(data)); err != nil {
		return fmt.Sprintf("The screenshot %s is no PNG, JPEG or WebP picture.", path)
	}
	return ""
}
