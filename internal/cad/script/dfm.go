package script

import (
	"slices"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/printer"
)

// A DFMSpec is the script's dfmSpec: what its parts must meet to be made. Lengths that were not asked for are 0.
type DFMSpec struct {
	MinWall, MinClearance float64
	Ignore                [][2]string // pairs of parts whose clearance is not checked
	ArticulatedMates      bool        // check the clearance of parts that a moving mate joins
	Exclude               []string
	Channels              []Channel
	FDM                   *FDM
	Moulding              *Moulding
	Location              *diag.Location
}

// A Channel is a passage within a part, or with no openings a sealed cavity.
type Channel struct {
	Part, Name string
	Openings   int
}

// FDM describes printing with filament. Angles are in degrees from the vertical.
type FDM struct {
	BuildDirection                 mesh.Vec
	Nozzle, MaxOverhang, MaxBridge float64
	Printer                        printer.Profile
}

// Moulding describes injection moulding with a straight pull.
type Moulding struct {
	PullDirection                         mesh.Vec
	MinDraft, MinWall, MaxWall, MinRadius float64
}

// DFMName returns the name by which a dfmSpec knows a part.
func DFMName(part string) string {
	if part == RootName {
		return "shape"
	}
	return part
}

// Excludes reports whether a part is exempt from all checks but clearance.
func (s *DFMSpec) Excludes(part string) bool {
	return slices.ContainsFunc(s.Exclude, func(pattern string) bool { return matchesExclusion(pattern, part) })
}

func matchesExclusion(pattern, part string) bool {
	prefix, wild := strings.CutSuffix(pattern, "*")
	return pattern == part || wild && strings.HasPrefix(part, prefix)
}

var processOptions = map[string]string{
	"fdm":      "buildDirection nozzleMm maxOverhangDeg maxBridgeMm printer",
	"moulding": "pullDirection minDraftDeg minWallMm maxWallMm minRadiusMm",
}

func dfmSpec(c *call, args []value) any {
	o := args[0]
	if failure := attempt(func() {
		o.object("minWall minClearance ignore includeArticulatedMates exclude channels process " + processOptions["fdm"] + " " + processOptions["moulding"])
	}); failure != nil {
		failure.Code = InvalidArgs // as in the Node kernelCAD
		panic(failure)
	}
	s := &DFMSpec{
		MinWall: o.get("minWall").optionalPositive(), MinClearance: o.get("minClearance").optionalPositive(),
		ArticulatedMates: o.get("includeArticulatedMates").flag(), Location: c.here(),
	}
	for _, pair := range o.get("ignore").items() {
		s.Ignore = append(s.Ignore, pair.pair())
	}
	for _, name := range o.get("exclude").items() {
		s.Exclude = append(s.Exclude, name.text())
	}
	for _, item := range o.get("channels").items() {
		s.addChannel(item)
	}
	s.readProcess(o)
	if s.MinWall == 0 && s.MinClearance == 0 && s.Channels == nil && s.FDM == nil && s.Moulding == nil {
		reject(InvalidArgs, manual, "dfmSpec needs one of minWall, minClearance, channels and process.")
	}
	if s.MinClearance == 0 && (s.Ignore != nil || s.ArticulatedMates) {
		c.informOnce("dfm.not-checked", "Add minClearance.", "dfmSpec: clearances are not checked, so ignore and includeArticulatedMates have no effect.")
	}
	c.feature("dfmSpec")
	c.result.DFM = s
	return nil
}

func (s *DFMSpec) addChannel(v value) {
	v.object("part name openings sealed")
	channel := Channel{Part: v.get("part").text(), Name: v.get("name").text(), Openings: v.get("openings").whole(0, 10_000)}
	if v.get("sealed").flag() != (channel.Openings == 0) {
		v.get("openings").must("0 for a sealed channel, and at least 1 for any other")
	}
	if channel.Openings > 0 && slices.ContainsFunc(s.Channels, func(c Channel) bool { return c.Part == channel.Part && c.Openings > 0 }) {
		reject(InvalidArgs, "", "dfmSpec: the part %q has two open channels; only one can be checked.", channel.Part)
	}
	s.Channels = append(s.Channels, channel)
}

func (s *DFMSpec) readProcess(o value) {
	process := ""
	if o.get("process").given() {
		process = o.get("process").oneOf(keysOf(processOptions)...)
	}
	for _, other := range keysOf(processOptions) {
		for option := range strings.FieldsSeq(processOptions[other]) {
			if other != process && o.get(option).given() {
				reject(InvalidArgs, "", "dfmSpec: %s needs process: '%s'.", option, other)
			}
		}
	}
	switch process {
	case "fdm":
		profile, _ := printer.Find(o.get("printer").or(printer.Default).oneOf(printer.Names()...)) // oneOf has found it
		s.FDM = &FDM{
			BuildDirection: o.get("buildDirection").or("+z").direction(), Nozzle: o.get("nozzleMm").or(0.4).length(),
			MaxOverhang: o.get("maxOverhangDeg").or(45.0).between(0, 90), MaxBridge: o.get("maxBridgeMm").or(10.0).between(0, 1e7), Printer: profile,
		}
	case "moulding":
		s.Moulding = &Moulding{
			PullDirection: o.get("pullDirection").or("+z").direction(), MinDraft: o.get("minDraftDeg").or(1.0).between(0, 45),
			MinWall: o.get("minWallMm").or(1.0).length(), MaxWall: o.get("maxWallMm").or(4.0).length(), MinRadius: o.get("minRadiusMm").or(0.5).between(0, 1e7),
		}
		if s.Moulding.MinWall > s.Moulding.MaxWall {
			reject(InvalidArgs, "", "dfmSpec: minWallMm, %g, is more than maxWallMm, %g.", s.Moulding.MinWall, s.Moulding.MaxWall)
		}
	}
}

// checkDFMNames demands that each part which the dfmSpec names is in the result.
func (e *engine) checkDFMNames() {
	s := e.result.DFM
	if s == nil {
		return
	}
	var parts, named []string
	for _, p := range e.result.Parts {
		parts = append(parts, DFMName(p.Name))
	}
	for _, pair := range s.Ignore {
		named = append(named, pair[:]...)
	}
	fail := func(message string) {
		d := diag.New(InvalidArgs, message, "The parts are: "+strings.Join(parts, ", ")+".")
		d.ScriptLocation = s.Location
		panic(d)
	}
	for _, channel := range s.Channels {
		if named = append(named, channel.Part); s.Excludes(channel.Part) {
			fail("dfmSpec declares a channel in the part \"" + channel.Part + "\", which it also excludes.")
		}
	}
	for _, pattern := range s.Exclude {
		if !strings.HasSuffix(pattern, "*") {
			named = append(named, pattern)
		}
	}
	for _, name := range named {
		if !slices.Contains(parts, name) {
			fail("dfmSpec names the part \"" + name + "\", which the script does not return.")
		}
	}
}
