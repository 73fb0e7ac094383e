package picture

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"time"

	"ksupervise/internal/cad/mesh"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/safefile"
	"ksupervise/render"
)

// encodings says how to read each channel.
var encodings = map[string]string{
	"rgb":     "The shaded picture, in sRGB.",
	"mask":    "Each part has the flat colour that \"parts\" gives it.",
	"depth":   "Grey g is (2 g / 255 - 1) * depthMm millimetres from the camera's center, towards the viewer.",
	"normals": "Red, green and blue are 255 (n + 1) / 2, for the normal's parts to the right, up and towards the viewer.",
}

// A Bundle asks for the standard views in several channels, with a manifest.
type Bundle struct {
	Style
	Dir        string
	Channels   []string // of rgb (the default), mask, depth and normals
	ScriptPath string   // for the manifest
	Command    string   // likewise
}

// ManifestName is the name of a bundle's manifest.
const ManifestName = "manifest.json"

type manifest struct {
	BundleVersion     int                          `json:"bundleVersion"`
	ScriptPath        string                       `json:"scriptPath"`
	GeneratedAt       string                       `json:"generatedAt"`
	RequestedChannels []string                     `json:"requestedChannels"`
	EmittedChannels   []string                     `json:"emittedChannels"`
	Viewport          map[string]int               `json:"viewport"`
	Views             []string                     `json:"views"`
	Bounds            mesh.Box                     `json:"bounds"`
	Command           string                       `json:"command"`
	Caveats           []string                     `json:"caveats"`
	Channels          map[string]map[string]string `json:"channels"` // the file of each channel and view
	Encodings         map[string]string            `json:"encodings"`
	Cameras           map[string]cameraEntry       `json:"cameras"`
	Parts             []partEntry                  `json:"parts"`
}

type cameraEntry struct {
	Azimuth     float64  `json:"azimuthDeg"`
	Elevation   float64  `json:"elevationDeg"`
	Center      mesh.Vec `json:"center"`
	PixelsPerMm float64  `json:"pixelsPerMm"`
	Depth       float64  `json:"depthMm"`
}

type partEntry struct {
	Name      string `json:"name"`
	MaskColor string `json:"maskColor"`
}

// Inspect writes channels/<channel>/<view>.png and the manifest into the bundle's directory.
func Inspect(ctx context.Context, m *model.Model, bundle Bundle) (*Rendering, error) {
	rendering, err := bundle.write(ctx, m)
	return rendering, diagnosed(err)
}

func (b Bundle) channels() ([]string, error) {
	if len(b.Channels) == 0 {
		return []string{"rgb"}, nil
	}
	var channels []string
	for _, given := range b.Channels {
		channel := keyword(given)
		if encodings[channel] == "" {
			return nil, invalid("The channels are rgb, mask, depth and normals.", "There is no channel %q.", given)
		}
		if !slices.Contains(channels, channel) {
			channels = append(channels, channel)
		}
	}
	return channels, nil
}

func (b Bundle) write(ctx context.Context, m *model.Model) (*Rendering, error) {
	channels, err := b.channels()
	if err != nil {
		return nil, err
	}
	t, err := b.sit(ctx, m)
	if err != nil {
		return nil, err
	}
	player, err := StartPlayer(ctx, &t.Warnings)
	if err != nil {
		return nil, err
	}
	defer player.Close()
	index := b.manifest(t, channels)
	err = safefile.Dir(b.Dir, func(temp string) error {
		for _, channel := range channels {
			if err := os.MkdirAll(filepath.Join(temp, "channels", channel), 0o777); err != nil {
				return err
			}
			for _, name := range StandardViews {
				shot, file := t.shot(standardViews[name]), index.Channels[channel][name]
				shot.Channel = channel
				if err := draw(player, filepath.Join(temp, file), t.scene, shot); err != nil {
					return err
				}
				t.Images = append(t.Images, Image{channel + "/" + name, filepath.Join(b.Dir, file), standardViews[name].description})
			}
		}
		text, err := json.MarshalIndent(index, "", "  ")
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(temp, ManifestName), append(text, '\n'), 0o666)
	})
	if err != nil {
		return nil, err
	}
	return &t.Rendering, nil
}

func (b Bundle) manifest(t *sitting, channels []string) manifest {
	index := manifest{
		BundleVersion: 1, ScriptPath: b.ScriptPath, GeneratedAt: time.Now().UTC().Format(time.RFC3339),
		RequestedChannels: channels, EmittedChannels: channels, Viewport: map[string]int{"width": t.base.Width, "height": t.base.Height},
		Views: StandardViews, Bounds: t.Bounds, Command: b.Command,
		Caveats: []string{
			"Every view is a parallel projection of the tessellated model, with the camera's center in the middle of the picture.",
			"In mask, depth and normals the background is transparent, and transparent parts are opaque.",
		},
		Channels: map[string]map[string]string{}, Encodings: map[string]string{}, Cameras: map[string]cameraEntry{},
	}
	for _, channel := range channels {
		index.Channels[channel], index.Encodings[channel] = map[string]string{}, encodings[channel]
		for _, name := range StandardViews {
			index.Channels[channel][name] = "channels/" + channel + "/" + name + ".png"
		}
	}
	for _, name := range StandardViews {
		shot := t.shot(standardViews[name])
		c := shot.Camera
		index.Cameras[name] = cameraEntry{c.Azimuth, c.Elevation, c.Center, shot.Scale(t.scene), c.Depth(t.scene)}
	}
	for i, body := range t.scene.Bodies {
		index.Parts = append(index.Parts, partEntry{body.Name, render.MaskColor(i)})
	}
	return index
}
