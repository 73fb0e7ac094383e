package fea

import (
	"errors"
	"math"
	"strings"
	"testing"
)

// tetrahedra makes straight elements from their corners, sharing equal nodes. Face
// i of the skin is the first three corners of element i.
func tetrahedra(corners ...[4]vec) *tetMesh {
	m, index := &tetMesh{skin: map[int][][6]int{}}, map[vec]int{}
	node := func(p vec) int {
		if _, ok := index[p]; !ok {
			index[p], m.nodes = len(m.nodes), append(m.nodes, p)
		}
		return index[p]
	}
	for i, c := range corners {
		tet := [10]int{node(c[0]), node(c[1]), node(c[2]), node(c[3])}
		for e, ends := range edges {
			tet[4+e] = node(c[ends[0]].Add(c[ends[1]]).Scale(0.5))
		}
		m.tets, m.skin[i] = append(m.tets, tet), [][6]int{{tet[0], tet[1], tet[2], tet[4], tet[5], tet[6]}}
	}
	return m
}

var corner = [4]vec{{0, 0, 0}, {1, 0, 0}, {0, 1, 0}, {0, 0, 1}}

func TestALoadGoesToTheMiddlesOfEdgesByArea(t *testing.T) {
	m := tetrahedra(corner, [4]vec{{5, 0, 0}, {8, 0, 0}, {5, 1, 0}, {5, 0, 1}})
	forces := make([]vec, len(m.nodes))
	m.spread(vec{0, 0, -12}, []int{0, 1}, forces)
	for face, share := range []float64{-1, -3} {
		for i, node := range m.skin[face][0] {
			if want := (vec{0, 0, share * float64(i/3)}); forces[node].Sub(want).Len() > 1e-9 {
				t.Errorf("face %d, node %d: got %v, want %v", face, i, forces[node], want)
			}
		}
	}
}

func TestUnfoldStraightensOnlyWhatIsInsideOut(t *testing.T) {
	m := tetrahedra(corner)
	middle := &m.nodes[m.tets[0][4]]
	if *middle = (vec{0.5, -0.1, 0}); m.unfold() != 0 || middle[1] != -0.1 {
		t.Error("a gently curved edge was straightened")
	}
	if *middle = (vec{0.5, 0.5, 0.5}); m.unfold() != 1 || *middle != (vec{0.5, 0, 0}) {
		t.Errorf("an edge through the element stayed at %v", *middle)
	}
}

func TestAHingeDoesNotHold(t *testing.T) {
	if _, loose := tetrahedra(corner, [4]vec{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {1, 1, 1}}).loosePoint([]int{0}); loose {
		t.Error("a shared side does not hold")
	}
	if _, loose := tetrahedra(corner, [4]vec{{0, 0, 1}, {1, 0, 0}, {1, -1, 1}, {2, 0, 2}}).loosePoint([]int{0}); !loose {
		t.Error("a shared edge holds")
	}
}

func TestQuality(t *testing.T) {
	m := tetrahedra([4]vec{{1, 1, 1}, {-1, 1, -1}, {1, -1, -1}, {-1, -1, 1}}, [4]vec{{0, 0, 0}, {1, 0, 0}, {0, 1, 0}, {1, 1, 0.001}})
	if regular, flat := m.quality(m.tets[0]), m.quality(m.tets[1]); math.Abs(regular-1) > 1e-12 || flat > poorQuality {
		t.Errorf("regular %g, flat %g", regular, flat)
	}
}

func TestResultsThatAreCutOrNotNumbersAreRefused(t *testing.T) {
	const frd = ` -4  DISP        4    1
 -1         1-1.00000E-03-2.00000E-03 3.00000E-03
 -3
 -4  STRESS      6    1
 -1         1 0.00000E+00 0.00000E+00 0.00000E+00-1.00000E+02 0.00000E+00 0.00000E+00
 -3
 -4  ERROR       1    1
 -1         1 7.00000E+00
 -3
`
	s, err := readFrd(strings.NewReader(frd), 1)
	if err != nil || s.displacement[0] != (vec{-1e-3, -2e-3, 3e-3}) || math.Abs(s.vonMises[0]-100*math.Sqrt(3)) > 1e-9 || s.errorPercent[0] != 7 {
		t.Fatalf("got %+v, %v", s, err)
	}
	for _, bad := range []string{"", frd[:len(frd)/2], strings.Replace(frd, "-1.00000E+02", "         NaN", 1), strings.Replace(frd, "  1-1", "  2-1", 1)} {
		if _, err := readFrd(strings.NewReader(bad), 1); err == nil {
			t.Errorf("accepted %q", bad)
		}
	}
	for _, bad := range []string{"", "$Nodes\n1\n1 0 0 0\n", "$Nodes\n1\n1 0 0 0\n$EndNodes\n$Elements\n1\n1 11 2 0 1 1 2\n$EndElements\n"} {
		if _, err := readMsh(strings.NewReader(bad), nil); err == nil {
			t.Errorf("accepted %q", bad)
		}
	}
}

// The estimate that comes before meshing knows nothing of small curved faces, so the mesh is counted too.
func TestAMeshPastTheLimitIsRefused(t *testing.T) {
	for count, want := range map[int]error{maxElements: nil, maxElements + 1: errTooManyElements} {
		text := "$Nodes\n1 0 0 0\n$Elements\n" + strings.Repeat("1 11 2 0 1 1 1 1 1 1 1 1 1 1 1\n", count) + "$EndElements\n"
		if _, err := readMsh(strings.NewReader(text), nil); !errors.Is(err, want) {
			t.Errorf("%d elements: got %v, want %v", count, err, want)
		}
	}
}
