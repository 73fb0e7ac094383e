package fea

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
)

const (
	maxResidual     = 1e-3 // past this there is no result at all
	maxStressError  = 25   // per cent
	maxStressChange = 10   // per cent, from one mesh to the next
	poorQuality     = 0.1  // of an element
	maxPoorShare    = 0.01
	maxDeflection   = 0.05 // of the body's diagonal
	hotSpotCount    = 5
)

// A Summary is the outcome of a study, in mm, N and MPa.
type Summary struct {
	Study             string              `json:"study"`
	Material          model.Material      `json:"material"`
	Fixed             model.FaceSummaries `json:"fixedFaces"`
	Loads             []LoadSummary       `json:"loads"`
	MaxVonMises       float64             `json:"maxVonMisesMPa"`
	MaxVonMisesAt     vec                 `json:"maxVonMisesAt"`
	MaxDisplacement   float64             `json:"maxDisplacementMm"`
	MaxDisplacementAt vec                 `json:"maxDisplacementAt"`
	// MinSafetyFactor is the yield strength over MaxVonMises.
	MinSafetyFactor      float64   `json:"minSafetyFactor"`
	RequiredSafetyFactor float64   `json:"minSafetyFactorRequired,omitempty"`
	NodeCount            int       `json:"nodeCount"`
	ElementCount         int       `json:"elementCount"`
	MeshSize             float64   `json:"meshSizeMm"`
	Coarse               *Coarse   `json:"refinedFrom,omitempty"`
	HotSpots             []HotSpot `json:"hotSpots"`
	Trust                Trust     `json:"trust"`
	AppliedForce         vec       `json:"appliedForceN"`
	ReactionForce        vec       `json:"reactionForceN"`
	// EquilibriumResidual is the length of the sum of both forces, over the sum of the loads' lengths.
	EquilibriumResidual float64 `json:"equilibriumResidual"`
}

// A LoadSummary says where a load acts.
type LoadSummary struct {
	Name  string              `json:"name,omitempty"`
	Force vec                 `json:"forceN"`
	Faces model.FaceSummaries `json:"faces"`
}

// Coarse is the first pass of a study that was solved again on a finer mesh.
type Coarse struct {
	MeshSize        float64 `json:"meshSizeMm"`
	MaxVonMises     float64 `json:"maxVonMisesMPa"`
	MaxDisplacement float64 `json:"maxDisplacementMm"`
}

// A HotSpot is the highest stress on a face.
type HotSpot struct {
	Region       string  `json:"region"`
	Face         int     `json:"faceIndex"`
	At           vec     `json:"at"`
	VonMises     float64 `json:"maxVonMisesMPa"`
	SafetyFactor float64 `json:"safetyFactor"`
}

const beyondLinear = "too large for a linear analysis"

// Trust says whether the stresses can be taken as they are, and if not, why.
type Trust struct {
	MeshTrusted bool     `json:"meshTrusted"`
	Reasons     []string `json:"reasons"`
	// StressErrorPercent is the solver's estimate at the highest stress.
	StressErrorPercent float64 `json:"stressErrorPercent"`
}

func (a *analysis) summarize(p *pass, size float64, reaction vec, coarse *Coarse) Summary {
	peak := slices.Index(p.vonMises, slices.Max(p.vonMises))
	furthest := slices.Index(p.displacement, slices.MaxFunc(p.displacement, func(a, b vec) int { return cmp.Compare(a.Len(), b.Len()) }))
	s := Summary{
		Study: a.study.Name, Material: a.study.Material, Fixed: model.Summarize(a.study.Fixed),
		MaxVonMises: p.vonMises[peak], MaxVonMisesAt: tidy(p.nodes[peak]),
		MaxDisplacement: p.displacement[furthest].Len(), MaxDisplacementAt: tidy(p.nodes[furthest]),
		MinSafetyFactor: a.study.Material.Yield / p.vonMises[peak], RequiredSafetyFactor: a.study.MinSafetyFactor,
		NodeCount: len(p.nodes), ElementCount: len(p.tets), MeshSize: size, Coarse: coarse,
		HotSpots: a.hotSpots(p), ReactionForce: reaction,
	}
	var magnitude float64
	for _, load := range a.study.Loads {
		s.AppliedForce = s.AppliedForce.Add(load.Force)
		s.Loads = append(s.Loads, LoadSummary{load.Name, load.Force, model.Summarize(load.Faces)})
		magnitude += load.Force.Len()
	}
	s.EquilibriumResidual = s.AppliedForce.Add(reaction).Len() / magnitude
	s.Trust = a.trust(p, s, p.errorPercent[peak])
	return s
}

// tidy rounds a point to a nanometre, so that a zero does not read as -6e-16.
func tidy(p vec) vec { return mesh.RoundVec(p, 6) }

// hotSpots lists the most stressed faces. A node on an edge counts for one face only.
func (a *analysis) hotSpots(p *pass) []HotSpot {
	spots, seen := []HotSpot{}, map[int]bool{}
	for _, face := range slices.Sorted(maps.Keys(p.skin)) {
		node := slices.MaxFunc(p.nodesOn(face), func(a, b int) int { return cmp.Compare(p.vonMises[a], p.vonMises[b]) })
		if stress := p.vonMises[node]; stress > 0 && !seen[node] {
			seen[node] = true
			spots = append(spots, HotSpot{a.region(face), face, tidy(p.nodes[node]), stress, a.study.Material.Yield / stress})
		}
	}
	slices.SortStableFunc(spots, func(a, b HotSpot) int { return cmp.Compare(b.VonMises, a.VonMises) })
	return spots[:min(len(spots), hotSpotCount)]
}

func (a *analysis) region(face int) string {
	name := fmt.Sprint("face ", face)
	if slices.Contains(indexes(a.study.Fixed), face) {
		return name + " (fixed)"
	}
	if slices.ContainsFunc(a.study.Loads, func(load model.Load) bool { return slices.Contains(indexes(load.Faces), face) }) {
		return name + " (loaded)"
	}
	return name
}

func (a *analysis) trust(p *pass, s Summary, stressError float64) Trust {
	reasons := []string{}
	// The solver's estimate is high wherever stress changes fast, as through a bent wall that
	// the elements follow exactly. Two meshes that agree are the better evidence.
	if s.Coarse != nil {
		if change := 100 * math.Abs(s.Coarse.MaxVonMises/s.MaxVonMises-1); change > maxStressChange {
			reasons = append(reasons, fmt.Sprintf("the highest stress changed by %.0f %% on a finer mesh", change))
		}
	} else if stressError > maxStressError {
		reasons = append(reasons, fmt.Sprintf("the highest stress has an estimated error of %.0f %%", stressError))
	}
	poor := 0
	for _, tet := range p.tets {
		if p.quality(tet) < poorQuality {
			poor++
		}
	}
	if float64(poor) > maxPoorShare*float64(len(p.tets)) {
		reasons = append(reasons, fmt.Sprintf("%d of %d elements are nearly flat", poor, len(p.tets)))
	}
	if s.MaxDisplacement > maxDeflection*a.body.Bounds.Size().Len() {
		reasons = append(reasons, fmt.Sprintf("a displacement of %.3g mm is %s", s.MaxDisplacement, beyondLinear))
	}
	return Trust{len(reasons) == 0, reasons, stressError}
}
