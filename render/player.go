// Package render draws meshes with a headless Chromium, and encodes frames with ffmpeg.
//
// Every browser is started here, locked down. It is controlled through a pipe,
// and the player and the meshes reach it the same way: nothing listens on a
// port, and the page may request nothing. A failure of either program is a
// *diag.Diagnostic that names it, and leaves no process behind.
package render

import (
	"context"
	"embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/image/font/gofont/gobold"
	"golang.org/x/image/font/gofont/goregular"

	"ksupervise/internal/cad/mesh"
)

//go:embed player/*.js
var scripts embed.FS

// pieceSize is how much of a mesh goes into one message. It is a multiple of 3, so that the pieces' base64 can be joined.
const pieceSize = 3 << 20

// A Player is a browser that draws. It is for one goroutine at a time.
type Player struct {
	browser *browser
	meshes  map[meshKey]loadedMesh
	lastID  int

	recorded [][2]any // the calls, if there is no browser
}

type meshKey struct {
	mesh   *mesh.Mesh
	values *float64
	legend Legend
	coats  *mesh.Coat
}

type loadedMesh struct {
	id     int
	origin mesh.Vec
	images []string // the keys of its textures
}

// Script returns the player's JavaScript, for a page that shows what Record returns.
func Script() string {
	var source strings.Builder
	for _, name := range []string{"space", "shaders", "lines", "stage", "floor", "notes", "player"} {
		text, _ := scripts.ReadFile("player/" + name + ".js") // it is embedded
		source.Write(text)
	}
	return source.String()
}

// Record returns, as a JSON list of [function, argument], the calls of Script's
// player that draw a scene. The last is "draw". No browser is started.
func Record(scene Scene, shot Shot) ([]byte, error) {
	p := &Player{}
	if _, err := p.Draw(scene, shot); err != nil {
		return nil, err
	}
	return json.Marshal(p.recorded)
}

// Start starts a browser, which lives until Close or the end of ctx. If it has
// to run without Chromium's own sandbox, notice (which may be nil) is told why.
func Start(ctx context.Context, notice func(text string)) (*Player, error) {
	b, err := openBrowser(ctx, notice)
	if err != nil {
		return nil, err
	}
	p := &Player{browser: b}
	if _, err := b.evaluate("(() => {'use strict';\n" + Script() + "\nreturn ''})()"); err != nil {
		return nil, err
	}
	if _, err := p.call("fonts", map[string][]byte{"normal": goregular.TTF, "bold": gobold.TTF}); err != nil {
		return nil, err
	}
	return p, nil
}

// Close ends the browser and removes its files.
func (p *Player) Close() { p.browser.close() }

// call calls a function of player/player.js. The argument is only ever JSON.
func (p *Player) call(function string, argument any) (string, error) {
	text, err := json.Marshal(argument)
	if err != nil {
		return "", fmt.Errorf("the scene cannot be drawn: %w", err)
	}
	if p.browser == nil {
		p.recorded = append(p.recorded, [2]any{function, json.RawMessage(text)})
		return "", nil
	}
	return p.browser.evaluate(fmt.Sprintf("(async () => await player.%s(%s) ?? '')()", function, text))
}

// bodyData is the player's Body.
type bodyData struct {
	Mesh      int       `json:"mesh"`
	Name      string    `json:"name"`
	Placement []float64 `json:"placement"`
	Color     rgb       `json:"color"`
	Emissive  rgb       `json:"emissive"`
	MaskColor rgb       `json:"maskColor"`
	Metalness float64   `json:"metalness"`
	Roughness float64   `json:"roughness"`
	Opacity   float64   `json:"opacity"`
	Heat      bool      `json:"heat"`
}

// Draw returns a PNG file. Several shots, which must have one size, are laid out two to a row.
func (p *Player) Draw(scene Scene, shots ...Shot) ([]byte, error) {
	if len(shots) == 0 || len(scene.Bodies) == 0 {
		return nil, errors.New("there is nothing to draw")
	}
	bodies, err := p.stage(scene)
	if err != nil {
		return nil, err
	}
	views := make([]shotData, len(shots))
	for i, shot := range shots {
		if views[i], err = shot.data(scene); err != nil {
			return nil, err
		}
	}
	png, err := p.call("draw", map[string]any{"shots": views, "scene": map[string]any{
		"bodies": bodies, "bounds": scene.bounds(), "legend": scene.Legend.data(), "underlays": scene.Underlays,
	}})
	if err != nil {
		return nil, err
	}
	return base64.StdEncoding.DecodeString(png)
}

// stage sends the meshes that the last scene did not have, and drops those that this one lacks.
func (p *Player) stage(scene Scene) ([]bodyData, error) {
	previous := p.meshes
	p.meshes = map[meshKey]loadedMesh{}
	var bodies []bodyData
	for i, body := range scene.Bodies {
		key := meshKey{mesh: body.Mesh}
		if len(body.Values) > 0 {
			if scene.Legend == nil || len(body.Values) != len(body.Mesh.Vertices) {
				return nil, errors.New("a heat map needs a legend, and a value for each vertex")
			}
			key.values, key.legend = &body.Values[0], *scene.Legend
		}
		if len(body.Coats) > 0 {
			key.coats = &body.Coats[0]
		}
		if kept, ok := previous[key]; ok {
			p.meshes[key] = kept
			delete(previous, key)
		} else if _, ok := p.meshes[key]; !ok {
			if err := p.load(key, body, previous); err != nil {
				return nil, err
			}
		}
		placement := mesh.Translation(p.meshes[key].origin).Then(body.placement())
		color, ok := parseColor(body.Color)
		if !ok {
			color = rgb{0.68, 0.72, 0.77}
		}
		emissive, _ := parseColor(body.Emissive) // none is black
		mask, _ := parseColor(MaskColor(i))
		bodies = append(bodies, bodyData{
			Mesh: p.meshes[key].id, Name: body.Name, Placement: slices.Concat(placement[0][:], placement[1][:], placement[2][:]),
			Color: color, Emissive: emissive, MaskColor: mask, Metalness: body.Metalness, Roughness: body.Roughness, Opacity: 1 - body.Transparency, Heat: key.values != nil,
		})
	}
	for _, unused := range previous {
		if _, err := p.call("unload", unused.id); err != nil {
			return nil, err
		}
	}
	return bodies, nil
}

func (p *Player) load(key meshKey, body Body, previous map[meshKey]loadedMesh) error {
	images, err := p.sendImages(body.Coats, previous, p.meshes)
	if err != nil {
		return err
	}
	var shares []float64
	for _, value := range body.Values {
		shares = append(shares, key.legend.share(value))
	}
	s := newSurface(key.mesh, shares)
	coats := s.sortByCoat(body.Coats)
	data, lengths := s.encode()
	p.lastID++
	p.meshes[key] = loadedMesh{p.lastID, s.origin, images}
	return p.send(data, "load", map[string]any{"id": p.lastID, "closed": key.mesh.Watertight() && key.mesh.Volume() > 0, "lengths": lengths, "coats": coats})
}

// send passes data to the player in pieces, and then calls the function that takes it.
func (p *Player) send(data []byte, function string, argument any) error {
	for piece := range slices.Chunk(data, pieceSize) {
		if _, err := p.call("piece", piece); err != nil {
			return err
		}
	}
	_, err := p.call(function, argument)
	return err
}
