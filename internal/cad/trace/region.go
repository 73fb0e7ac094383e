package trace

import (
	"context"
	"image"
	"iter"
	"slices"
)

// A mask says of each pixel, row by row, whether it belongs to a shape.
type mask struct {
	width, height int
	set           []bool
}

func (m mask) at(p image.Point) bool {
	return p.X >= 0 && p.Y >= 0 && p.X < m.width && p.Y < m.height && m.set[p.Y*m.width+p.X]
}

// border yields the index of each pixel along the four sides of a picture.
func border(width, height int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for x := range width {
			if !yield(x) || !yield((height-1)*width+x) {
				return
			}
		}
		for y := range height {
			if !yield(y*width) || !yield(y*width+width-1) {
				return
			}
		}
	}
}

// plainBackground reports whether most of the picture's border has about one shade.
// The rest may be the shape, where it runs off the picture.
func plainBackground(picture *image.Gray) bool {
	const spread, share = 20, 0.7
	var shades []int
	for i := range border(picture.Rect.Dx(), picture.Rect.Dy()) {
		shades = append(shades, int(picture.Pix[i]))
	}
	slices.Sort(shades)
	median := shades[len(shades)/2]
	first, _ := slices.BinarySearch(shades, median-spread)
	end, _ := slices.BinarySearch(shades, median+spread+1)
	return float64(end-first) >= share*float64(len(shades))
}

// darkPixels splits the shades in two by Otsu's method, which makes the variance
// between the two classes as large as it can be. It fails if there is one shade only.
func darkPixels(picture *image.Gray) (m mask, ok bool) {
	var counts [256]float64
	var total, sum float64
	for _, shade := range picture.Pix {
		counts[shade]++
		total, sum = total+1, sum+float64(shade)
	}
	var darkCount, darkSum, best float64
	threshold := 0
	for shade, count := range counts {
		darkCount, darkSum = darkCount+count, darkSum+count*float64(shade)
		if darkCount == 0 || darkCount == total {
			continue
		}
		gap := darkSum/darkCount - (sum-darkSum)/(total-darkCount)
		if variance := darkCount * (total - darkCount) * gap * gap; variance > best {
			best, threshold = variance, shade
		}
	}
	m = mask{picture.Rect.Dx(), picture.Rect.Dy(), make([]bool, len(picture.Pix))}
	for i, shade := range picture.Pix {
		m.set[i] = int(shade) <= threshold
	}
	return m, best > 0
}

// fillsBorder reports whether nearly all of the border is set, as for a background.
func (m mask) fillsBorder() bool {
	set, all := 0, 0
	for i := range border(m.width, m.height) {
		if all++; m.set[i] {
			set++
		}
	}
	return set*100 >= all*95
}

func (m mask) invert() {
	for i := range m.set {
		m.set[i] = !m.set[i]
	}
}

// largestRegion returns the first pixel of the region that has the most. Pixels that touch at a corner are joined.
func (m mask) largestRegion(ctx context.Context) (first image.Point, err error) {
	unseen := mask{m.width, m.height, slices.Clone(m.set)}
	largest := 0
	var wave, next []image.Point
	for i := range unseen.set {
		if !unseen.set[i] {
			continue
		}
		start, size := image.Pt(i%m.width, i/m.width), 0
		unseen.set[i] = false
		for wave = append(wave[:0], start); len(wave) > 0; wave, next = next, wave[:0] {
			if ctx.Err() != nil {
				return first, ctx.Err()
			}
			size += len(wave)
			for _, p := range wave {
				for k := range 9 {
					if q := p.Add(image.Pt(k%3-1, k/3-1)); unseen.at(q) {
						unseen.set[q.Y*m.width+q.X] = false
						next = append(next, q)
					}
				}
			}
		}
		if size > largest {
			largest, first = size, start
		}
	}
	return first, nil
}

// edge returns points round the outside of the region that starts at first, clockwise.
// They lie on the lines between pixels: in the middle of each pixel's side, which evens out
// the steps of a slanted edge, and at each corner between two sides longer than a step.
func (m mask) edge(first image.Point) []point {
	type side struct{ from, along image.Point }
	var sides []side
	for at, along := first, image.Pt(1, 0); len(sides) == 0 || (side{at, along}) != sides[0]; {
		sides = append(sides, side{at, along})
		at = at.Add(along)
		// The region is on the right. Of the two pixels ahead, the left one decides first.
		right := image.Pt(-along.Y, along.X)
		ahead := func(sideways image.Point) bool {
			step := along.Add(sideways)
			return m.at(at.Add(image.Pt(min(step.X, 0), min(step.Y, 0))))
		}
		if left := right.Mul(-1); ahead(left) {
			along = left
		} else if !ahead(right) {
			along = right
		}
	}
	var points []point
	along := func(i int) image.Point { return sides[(i+len(sides))%len(sides)].along }
	for i, s := range sides {
		x, y := float64(s.from.X), float64(s.from.Y)
		if along(i-1) != s.along && along(i-2) == along(i-1) && along(i+1) == s.along {
			points = append(points, point{x, y})
		}
		points = append(points, point{x + float64(s.along.X)/2, y + float64(s.along.Y)/2})
	}
	return points
}
