package printer

import (
	"bufio"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"

	"ksupervise/internal/cad/mesh"
)

// Stats are what PrusaSlicer's comments say of a print.
type Stats struct {
	Seconds int     `json:"estimatedPrintTimeSeconds"`
	Grams   float64 `json:"filamentUsedGrams"`
	Meters  float64 `json:"filamentUsedMeters"`
	Layers  int     `json:"layerCount"`
	MaxZ    float64 `json:"maxZMm"`
}

// A Job describes a file of G-code.
type Job struct {
	Stats
	Moves int
	// Extent is the box round the ends of the moves that lay filament, or nil if none does.
	Extent *mesh.Box
}

var (
	durationPart = regexp.MustCompile(`(\d+)([dhms])`)
	secondsIn    = map[string]int{"d": 86400, "h": 3600, "m": 60, "s": 1}
)

// A reader follows the nozzle through G-code.
type reader struct {
	Job
	at                  mesh.Vec
	filament            float64
	relative, relativeE bool
}

// ReadJob reads G-code as text. It fails on a line of over 1 MiB.
func ReadJob(gcode io.Reader) (Job, error) {
	var r reader
	lines := bufio.NewScanner(gcode)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		command, comment, _ := strings.Cut(strings.TrimPrefix(lines.Text(), "\ufeff"), ";")
		if words := strings.Fields(strings.ToUpper(command)); len(words) > 0 {
			r.command(words)
		} else {
			r.comment(strings.TrimSpace(comment))
		}
	}
	return r.Job, lines.Err()
}

func (r *reader) comment(text string) {
	if z, ok := strings.CutPrefix(text, "Z:"); ok {
		height, _ := strconv.ParseFloat(z, 64)
		r.MaxZ = max(r.MaxZ, height)
	}
	switch name, value, _ := strings.Cut(text, " = "); name {
	case "LAYER_CHANGE":
		r.Layers++
	case "filament used [mm]":
		length, _ := strconv.ParseFloat(value, 64)
		r.Meters = math.Round(length*100) / 1e5
	case "total filament used [g]":
		r.Grams, _ = strconv.ParseFloat(value, 64)
	case "estimated printing time (normal mode)":
		for _, part := range durationPart.FindAllStringSubmatch(value, -1) {
			count, _ := strconv.Atoi(part[1])
			r.Seconds += count * secondsIn[part[2]]
		}
	}
}

func (r *reader) command(words []string) {
	if words[0][0] == 'N' && len(words) > 1 { // a line number
		words = words[1:]
	}
	switch words[0] {
	case "G90", "G91":
		r.relative = words[0] == "G91"
	case "M82", "M83":
		r.relativeE = words[0] == "M83"
	case "G92":
		r.move(words[1:], false, false)
	case "G0", "G1", "G2", "G3", "G00", "G01", "G02", "G03":
		r.Moves++
		from, fed := r.at, r.filament
		if r.move(words[1:], r.relative, r.relative || r.relativeE); r.filament > fed && r.at != from {
			box := mesh.BoxOf(from, r.at)
			if r.Extent != nil {
				box = box.Union(*r.Extent)
			}
			r.Extent = &box
		}
	}
}

func (r *reader) move(words []string, relative, relativeE bool) {
	for _, word := range words {
		value, err := strconv.ParseFloat(word[1:], 64)
		switch axis := strings.IndexByte("XYZ", word[0]); {
		case err != nil:
		case axis >= 0 && relative:
			r.at[axis] += value
		case axis >= 0:
			r.at[axis] = value
		case word[0] == 'E' && relativeE:
			r.filament += value
		case word[0] == 'E':
			r.filament = value
		}
	}
}

// Holds reports whether a job lays all of its filament within the printer's reach.
// A purge line may lie up to margin before the bed.
func (p Profile) Holds(job Job, margin float64) bool {
	return job.Extent == nil || p.Fits(job.Extent.Max) && min(job.Extent.Min[0], job.Extent.Min[1]) >= -margin
}
