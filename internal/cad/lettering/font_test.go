package lettering

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/image/font/gofont/goregular"
)

func TestLettersAreKernedAndHaveTheirHoles(t *testing.T) {
	width := func(text string) float64 {
		outlines, err := Bundled().Set(text, 0)
		if err != nil {
			t.Fatal(err)
		}
		return Bounds(outlines).Size()[0]
	}
	// A is 1366 units wide, and V moves up to it by 152.
	if got := 2048 * (width("IAVI") - width("IVI")); math.Abs(got-(1366-152)) > 1e-6 {
		t.Errorf("the A adds %v units", got)
	}
	outlines, _ := Bundled().Set("Bi®", 0)
	p, apart := Nest(outlines)
	var holes []int
	for _, r := range p {
		holes = append(holes, len(r.Holes))
	}
	if !apart || !slices.Equal(holes, []int{2, 0, 0, 1, 1}) {
		t.Errorf("the regions have %v holes", holes)
	}
}

// A font with wrong bytes gives outlines or an error, and never a panic.
func TestDamagedFonts(t *testing.T) {
	random, refused := rand.New(rand.NewPCG(1, 2)), 0
	for range 50 {
		file := slices.Clone(goregular.TTF)
		for range 40 {
			file[random.IntN(12000)] = byte(random.Uint32())
		}
		f, err := Parse(file)
		if err == nil {
			outlines, failed := f.Set("#&", 0)
			Nest(outlines)
			err = failed
		}
		if err != nil {
			refused++
		}
	}
	if refused == 0 || refused == 50 {
		t.Errorf("%d of 50 were refused: the damage tests nothing", refused)
	}
}
