package script

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
)

// poseLimit is the most poses that an envelope may have.
const poseLimit = 1024

// A FitCheck asks whether the parts of a solvedModel overlap, or come too close.
type FitCheck struct {
	Names []string
	Nodes []int // of each part
	// Poses has the scene's own pose first, and then those of its envelope.
	Poses []Pose
	Rules []PairRule
	// Binding says that a contact or a clearance that does not hold is an error.
	Binding  bool
	Location *diag.Location
}

// A Pose places each part of a FitCheck.
type Pose struct {
	Label      string // such as "elbow = 90"; empty for the scene's own
	Placements []mesh.Transform
}

// A PairRule says what is expected of two parts.
type PairRule struct {
	Parts [2]string
	// Contact allows them to overlap, by at most MaxVolume and MaxThickness if those are set.
	Contact                 bool
	MaxVolume, MaxThickness *float64
	MinGap                  float64
}

// pair reads the names of two parts.
func (v value) pair() [2]string {
	names := v.list()
	if len(names) != 2 || names[0].text() == names[1].text() {
		v.must("the names of two different parts")
	}
	return [2]string{names[0].text(), names[1].text()}
}

// items reads a list that is optional.
func (v value) items() []value { return v.or([]any{}).list() }

func (v value) optionalSize() *float64 {
	if !v.given() {
		return nil
	}
	return new(v.between(0, 1e12))
}

// fitCheck reads the options of solvedModel.
func (e *engine) fitCheck(a *assembly, l linkage, mates []mate, o value) *FitCheck {
	check := &FitCheck{Location: e.here()}
	add := func(parts value, rule PairRule) {
		for _, name := range parts.pair() {
			if a.part(name) == nil {
				reject(InvalidArgs, "", "%s: there is no part %.60q.", parts.name, name)
			}
		}
		rule.Parts = parts.pair()
		check.Rules = append(check.Rules, rule)
	}
	for _, pair := range o.get("ignore").items() {
		add(pair, PairRule{Contact: true})
	}
	for _, item := range o.get("contacts").items() {
		item.object("parts maxVolumeMm3 maxThicknessMm")
		add(item.get("parts"), PairRule{Contact: true, MaxVolume: item.get("maxVolumeMm3").optionalSize(), MaxThickness: item.get("maxThicknessMm").optionalSize()})
	}
	for _, item := range o.get("clearances").items() {
		add(item.object("parts minMm").get("parts"), PairRule{MinGap: item.get("minMm").between(0, 1e7)})
	}
	var ownMoves []mesh.Transform
	for _, p := range a.parts {
		node, own := unmoved(p.shape.node)
		check.Names, check.Nodes, ownMoves = append(check.Names, p.Name), append(check.Nodes, node.Index), append(ownMoves, own)
	}
	for _, changes := range append([]map[int]float64{nil}, e.envelope(mates, o)...) {
		posed, words := slices.Clone(mates), []string{}
		for i := range posed {
			if pose, changed := changes[i]; changed {
				posed[i].Pose, words = pose, append(words, fmt.Sprintf("%s = %.6g", posed[i].Name, pose))
			}
		}
		pose, at := Pose{Label: strings.Join(words, ", ")}, l.place(couple(posed))
		if m := l.openLoop(posed, at); m != nil {
			e.warn(notChecked, "Loops are checked, not solved.", "The pose %s was not checked, because the mate %q does not close its loop there.", pose.Label, m.Name)
			continue
		}
		for i, p := range a.parts {
			pose.Placements = append(pose.Placements, ownMoves[i].Then(at[p]))
		}
		check.Poses = append(check.Poses, pose)
	}
	return check
}

// An Envelope asks for every assembly to be checked as by the option posesGate: 'envelope', whatever its script says.
type Envelope struct {
	SamplesPerMate int // 0 leaves it to the script
	Combinatorial  bool
}

// addEnvelope makes the check that the job's Envelope asks for. o are the options of solvedModel. An assembly's last call wins.
func (e *engine) addEnvelope(a *assembly, l linkage, mates []mate, o value) {
	options := maps.Clone(as[map[string]any](o.or(map[string]any{}), "an object"))
	options["posesGate"], options["combinatorial"] = "envelope", e.job.Envelope.Combinatorial || o.get("combinatorial").flag()
	if samples := e.job.Envelope.SamplesPerMate; samples != 0 {
		options["samplesPerMate"] = float64(samples)
	}
	earlier := a.envelope
	a.envelope = e.fitCheck(a, l, mates, value{"The envelope", options})
	e.result.Envelopes = append(slices.DeleteFunc(e.result.Envelopes, func(check *FitCheck) bool { return check == earlier }), a.envelope)
}

const notChecked = "assembly.pose.not-checked"

// envelope returns the other poses to check, each as the mates that differ. Each
// mate goes through its limits alone; combinatorial adds every combination of limits.
func (e *engine) envelope(mates []mate, o value) (poses []map[int]float64) {
	samples, combinatorial := max(2, o.get("samplesPerMate").or(2.0).whole(1, poseLimit)), o.get("combinatorial").flag()
	if o.get("posesGate").or("default").oneOf("default", "envelope") != "envelope" {
		if o.get("samplesPerMate").given() || combinatorial {
			e.warn(notChecked, "Add posesGate: 'envelope'.", "solvedModel: samplesPerMate and combinatorial have no effect, so only one pose is checked.")
		}
		return nil
	}
	var limited []int
	for i, m := range mates {
		switch limits := m.limits(); {
		case m.driven() || mateKinds[m.Kind].options == "":
		case limits == nil:
			e.warn(notChecked, "Only a mate with limitsDeg or limitsMm has an envelope.", "The mate %q has no limits, so only its present pose is checked.", m.Name)
		default:
			limited = append(limited, i)
			for k := range samples {
				poses = append(poses, map[int]float64{i: limits[0] + (limits[1]-limits[0])*float64(k)/float64(samples-1)})
			}
		}
	}
	corners := 0
	if combinatorial && len(limited) > 1 {
		corners = 1 << min(len(limited), 20)
	}
	if len(poses)+corners > poseLimit {
		reject(Limit, "Lower samplesPerMate, or leave out combinatorial.", "solvedModel would check more than %d poses.", poseLimit)
	}
	for corner := range corners {
		pose := map[int]float64{}
		for bit, i := range limited {
			pose[i] = mates[i].limits()[corner>>bit&1]
		}
		poses = append(poses, pose)
	}
	return poses
}

func outOfLimits(mates []mate) (found []*diag.Diagnostic) {
	for _, m := range mates {
		if limits := m.limits(); limits != nil && (m.Pose < limits[0]-1e-9 || m.Pose > limits[1]+1e-9) {
			found = append(found, diag.New("assembly.pose.out-of-limits",
				fmt.Sprintf("The pose %g of the mate %q is outside its limits, %g to %g.", m.Pose, m.Name, limits[0], limits[1]), "Change the pose, or widen the limits."))
		}
	}
	return found
}
