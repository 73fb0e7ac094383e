package mesh

import "math"

// Round rounds x to a number of decimal places.
func Round(x float64, places int) float64 {
	return math.Round(x*math.Pow10(places)) / math.Pow10(places)
}

// RoundVec rounds each coordinate. None of the results is a negative zero, which would print as -0.
func RoundVec(v Vec, places int) Vec {
	return Vec{Round(v[0], places), Round(v[1], places), Round(v[2], places)}.Add(Vec{})
}
