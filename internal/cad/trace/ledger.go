package trace

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/safefile"
)

const unresolvedFacts = "reference.assumptions.unresolved"

// What has become of a fact.
const (
	open       = "open"
	confirmed  = "confirmed"
	overridden = "overridden"
)

// scaleID is the id of the fact whose value is the millimetres to a pixel.
const scaleID = "scale"

// An Anchor gives a picture its scale: a length in it, and that length on the real part.
type Anchor struct {
	Pixels, Length float64
	Unit           string // mm, cm or in
}

// A Prior is something that the caller takes for granted.
type Prior struct {
	ID, Statement string
	Value         json.RawMessage
	Confidence    float64
}

// A Ledger lists what a trace rests on.
type Ledger struct {
	Facts           []Fact `json:"facts"`
	Scale           *Scale `json:"scale,omitempty"`
	UnresolvedCount int    `json:"unresolvedCount"`
}

// Scale is the size of a pixel, and how that is known.
type Scale struct {
	MMPerPixel float64 `json:"mmPerPixel"`
	Source     string  `json:"source"`
}

// A Fact is one line of a ledger.
type Fact struct {
	ID         string            `json:"id"`
	Statement  string            `json:"statement"`
	Kind       string            `json:"kind"` // visible, assumed or missing
	Evidence   map[string]string `json:"evidence,omitempty"`
	Value      any               `json:"value,omitempty"`
	Confidence float64           `json:"confidence"`
	Resolution string            `json:"resolution"`
}

func newLedger(features []Feature, anchor *Anchor, priors []Prior) (l Ledger, err error) {
	for _, f := range features {
		l.Facts = append(l.Facts, Fact{
			ID: f.Label, Statement: fmt.Sprintf("The outline of %s was traced with %d waypoints.", f.Label, len(f.Waypoints)), Kind: "visible",
			Evidence: map[string]string{"source": "image"}, Value: f.Waypoints, Confidence: f.Confidence, Resolution: confirmed,
		})
	}
	scale := Fact{ID: scaleID, Statement: "The size of a pixel, in mm, is not known.", Kind: "missing", Resolution: open}
	if anchor != nil {
		size := anchor.Length * map[string]float64{"mm": 1, "cm": 10, "in": 25.4}[anchor.Unit] / anchor.Pixels
		if !(size > 0) || math.IsInf(size, 0) {
			return l, diag.New(model.InvalidArgs, "The scale anchor gives no usable scale.", "Give two distances above 0, and the unit mm, cm or in.")
		}
		l.Scale = &Scale{size, "scaleAnchor"}
		scale = Fact{
			ID: scaleID, Statement: fmt.Sprintf("%g pixels are %g %s.", anchor.Pixels, anchor.Length, anchor.Unit), Kind: "visible",
			Evidence: map[string]string{"source": l.Scale.Source}, Value: size, Confidence: 1, Resolution: confirmed,
		}
	}
	l.Facts = append(l.Facts, scale)
	for _, p := range priors {
		fact := Fact{ID: p.ID, Statement: p.Statement, Kind: "assumed", Evidence: map[string]string{"source": "prior"}, Confidence: p.Confidence, Resolution: open}
		if p.Value != nil {
			fact.Value = p.Value
		}
		l.Facts = append(l.Facts, fact)
	}
	taken := map[string]bool{}
	for _, f := range l.Facts {
		if taken[f.ID] {
			return l, diag.New(model.InvalidArgs, fmt.Sprintf("Two facts would have the id %.60q.", f.ID), "Give each feature and prior a name of its own, other than scale.")
		}
		if taken[f.ID] = true; f.Resolution == open {
			l.UnresolvedCount++
		}
	}
	return l, nil
}

// unresolved returns a diagnostic about the open facts, if there are any.
func (l Ledger) unresolved(needScale bool) []*diag.Diagnostic {
	var ids []string
	for _, f := range l.Facts {
		if f.Resolution == open {
			ids = append(ids, f.ID)
		}
	}
	found := stillOpen(ids)
	if needScale && l.Scale == nil {
		found[0].Severity = diag.Error
	}
	return found
}

func stillOpen(ids []string) []*diag.Diagnostic {
	if len(ids) == 0 {
		return nil
	}
	d := diag.New(unresolvedFacts, fmt.Sprintf("These facts are open: %.2000s.", strings.Join(ids, ", ")),
		"Settle them with resolve_assumptions. A scaleAnchor gives the scale.")
	d.Severity = diag.Warn
	return []*diag.Diagnostic{d}
}

// Save writes the ledger to a new file. An older ledger may hold decisions, so none is replaced.
func (l Ledger) Save(path string) error {
	text, err := encode(l)
	if err != nil {
		return err
	}
	dir, name := filepath.Split(path)
	err = safefile.Add(cmp.Or(dir, "."), func(temp string) error { return os.WriteFile(temp+"/"+name, text, 0o666) })
	if errors.Is(err, fs.ErrExist) {
		return diag.New(model.OutputExists, path+" exists already, and may hold decisions.", "Give another ledgerPath, or remove the file.")
	}
	return err
}
