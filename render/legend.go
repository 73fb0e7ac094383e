package render

import (
	"math"
	"strconv"
)

// heatColors are the bands of a heat map, lowest first.
var heatColors = []string{"#3a4cc0", "#3f7df2", "#2aaff0", "#1dd5c8", "#4be88a", "#a2f04a", "#e3dc36", "#fdab31", "#f3691a", "#d1260c"}

// legendData is the player's Legend.
type legendData struct {
	Title  string   `json:"title"`
	Colors []rgb    `json:"colors"`
	Ticks  []string `json:"ticks"`
}

func (l *Legend) data() *legendData {
	if l == nil {
		return nil
	}
	d := &legendData{Title: l.Title}
	if l.Unit != "" {
		d.Title += " (" + l.Unit + ")"
	}
	for _, text := range heatColors {
		color, _ := parseColor(text)
		d.Colors = append(d.Colors, color)
	}
	// Every tick has the same decimals: enough for two digits of the step.
	step := (l.Max - l.Min) / float64(len(heatColors))
	format, decimals := byte('f'), 0
	if step > 0 {
		decimals = max(0, 1-int(math.Floor(math.Log10(step))))
	}
	if decimals > 5 || max(l.Max, -l.Min) >= 1e6 {
		format, decimals = 'e', 1
	}
	for i := range len(heatColors) + 1 {
		d.Ticks = append(d.Ticks, strconv.FormatFloat(l.Min+float64(i)*step, format, decimals, 64))
	}
	return d
}

// share returns how far up the scale a value lies: 0 at Min, 1 at Max.
func (l Legend) share(value float64) float64 {
	if l.Max <= l.Min {
		return 0
	}
	return (value - l.Min) / (l.Max - l.Min)
}
