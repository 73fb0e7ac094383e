package script

import (
	"cmp"
	"slices"
)

const invalidKeys = "animation.keys.invalid"

func animationView(c *call, args []value) any {
	o := args[0]
	a := &Animation{Name: o.get("name").label(), FPS: o.get("fps").or(30.0).between(0.01, 240)}
	var tracks []value
	if o.get("tracks").given() {
		tracks = o.object("name fps tracks").get("tracks").list()
	} else {
		o.object("name fps param from to durationMs")
		tracks = []value{{o.name, map[string]any{"param": o.get("param").data, "keys": []any{
			map[string]any{"atMs": 0.0, "value": o.get("from").number()},
			map[string]any{"atMs": o.get("durationMs").number(), "value": o.get("to").number()},
		}}}}
	}
	for _, item := range tracks {
		if item.get("target").given() {
			track := c.colorTrack(item)
			a.Colors, a.DurationMs = append(a.Colors, track), max(a.DurationMs, track.RGB[0].Keys[len(track.RGB[0].Keys)-1].AtMs)
			continue
		}
		track := c.track(item.object("param keys"))
		if slices.ContainsFunc(a.Tracks, func(t Track) bool { return t.Param == track.Param }) {
			reject("animation.track.duplicate-param", "Put all of its keys into one track.", "Two tracks drive the parameter %q.", track.Param)
		}
		a.Tracks, a.DurationMs = append(a.Tracks, track), max(a.DurationMs, track.Keys[len(track.Keys)-1].AtMs)
	}
	if a.DurationMs == 0 {
		reject(invalidKeys, "Add a key with atMs above 0.", "The animation has no duration.")
	}
	c.feature("animationView")
	c.result.Animation = a
	return nil
}

func (c *call) track(v value) Track {
	t := Track{Param: as[string](v.get("param"), "the name of a parameter")}
	p := c.param(t.Param)
	if p == nil || p.Type != "number" {
		reject("animation.param.unknown", "Declare it with param() before animationView.", "There is no numeric parameter %q to animate.", t.Param)
	}
	t.Keys = readKeys(v.get("keys"), t.Param, value.number)
	low, high := p.limits()
	for i, key := range t.Keys {
		if t.Keys[i].Value = min(max(key.Value, low), high); t.Keys[i].Value != key.Value {
			c.warn("animation.value.clamped", "Widen the parameter's min and max.", "The value %g at %g ms is outside the limits of %q; %g is used.", key.Value, key.AtMs, t.Param, t.Keys[i].Value)
		}
	}
	return t
}

// readKeys returns a track's keys in order of time.
func readKeys(list value, track string, read func(value) float64) (keys []Key) {
	if failure := attempt(func() {
		for _, key := range list.several() {
			key.object("atMs value ease")
			keys = append(keys, Key{key.get("atMs").between(0, 36e5), read(key.get("value")), key.get("ease").or("linear").oneOf(keysOf(easings)...)})
		}
	}); failure != nil {
		failure.Code = invalidKeys
		panic(failure)
	}
	slices.SortFunc(keys, func(a, b Key) int { return cmp.Compare(a.AtMs, b.AtMs) })
	for i, key := range keys[1:] {
		if key.AtMs == keys[i].AtMs {
			reject(invalidKeys, "", "The track of %q has two keys at %g ms.", track, key.AtMs)
		}
	}
	return keys
}
