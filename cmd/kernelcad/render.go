package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"ksupervise/diag"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/picture"
)

func init() { commands = append(commands, newRenderCommand) }

// addStyleFlags gives a command the flags that every kind of picture has.
func addStyleFlags(cmd *cobra.Command, style *picture.Style, sizes string) {
	flags := cmd.Flags()
	flags.IntVar(&style.Width, "width", 0, "width in `pixels` (default "+sizes+")")
	flags.IntVar(&style.Height, "height", 0, "height in `pixels`")
	flags.StringArrayVar(&style.Focus, "focus", nil, "show only these `parts`: names with commas, * and ? (repeats)")
	flags.StringArrayVar(&style.Hide, "hide", nil, "leave out these `parts` (repeats)")
	flags.StringVar(&style.Environment, "environment", "", "lighting `preset`: studio, softbox, neutral, outdoor or warehouse")
	flags.StringVar(&style.Background, "background", "", "`colour`: #rrggbb, white, light, dark, black or transparent")
	flags.StringVar(&style.BaseURL, "base-url", "", "not in this build, which has only its embedded player")
	flags.BoolVar(&style.NoWatermark, "no-watermark", false, "leave out the word kernelCAD")
	flags.BoolVar(&style.NoShadow, "no-shadow", false, "leave out the shadow on the floor")
	flags.BoolVar(&style.HideReferenceImages, "hide-reference-images", false, "leave out the script's reference images, which only stills show")
	addParamFlag(cmd)
	addJSONFlag(cmd)
}

// scriptStem returns a script's path without .kcad.ts, or whatever other extension it has.
func scriptStem(path string) string {
	for _, ext := range []string{filepath.Ext(path), ".kcad"} {
		if strings.EqualFold(filepath.Ext(path), ext) {
			path = path[:len(path)-len(ext)]
		}
	}
	return path
}

// portray runs a script and lets draw make pictures of it. It returns what there is to say about both.
func portray(cmd *cobra.Command, file string, style *picture.Style, draw func(*model.Model) []*diag.Diagnostic) []*diag.Diagnostic {
	m, _ := runScript(cmd, file) // the error is among the diagnostics
	defer m.Close()
	if exitCode(m.Diagnostics) != 0 {
		return m.Diagnostics
	}
	style.Title = filepath.Base(file)
	return append(m.Diagnostics, draw(m)...)
}

// stills runs a command that writes images, and lists them and any further files.
func stills(cmd *cobra.Command, file string, style *picture.Style, draw func(*model.Model) (*picture.Rendering, error), further ...string) error {
	if err := rejectZero(cmd, "width", "height"); err != nil {
		return err
	}
	var images []picture.Image
	result := fields{}
	diagnostics := portray(cmd, file, style, func(m *model.Model) []*diag.Diagnostic {
		rendering, err := draw(m)
		if err != nil {
			return []*diag.Diagnostic{model.Diagnose(err)}
		}
		images, result["images"], result["bounds"] = rendering.Images, rendering.Images, rendering.Bounds
		return rendering.Warnings
	})
	return finish(cmd, result, diagnostics, func() {
		for _, image := range images {
			printLine(cmd, "Wrote %s", image.Path)
		}
		for _, path := range further {
			printLine(cmd, "Wrote %s", path)
		}
	})
}

func newRenderCommand() *cobra.Command {
	var (
		request        picture.Stills
		out, section   string
		separate, flip bool
	)
	cmd := &cobra.Command{
		Use:   "render <file>",
		Short: "Draw a model: a sheet of four views, single views, or any pose",
		Example: `  kernelcad render bracket.kcad.ts
  kernelcad render bracket.kcad.ts --pose 30,20 --section x=0 -o cut.png`,
		Args: asInUsage,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if section != "" {
				if request.Section, err = picture.ParseSection(section, flip); err != nil {
					return err
				}
			} else if flip {
				return errors.New("--section-flip needs --section")
			}
			if cmd.Flag("explode-mode").Changed && !cmd.Flag("explode").Changed {
				return errors.New("--explode-mode needs --explode")
			}
			if separate {
				request.Views = picture.StandardViews
			}
			request.Sheet = request.Sheet || !separate && len(request.Poses) == 0
			// --out names the file itself if there is only one.
			single := out != "" && !request.Sheet && !separate && len(request.Poses) == 1
			if out == "" {
				out = scriptStem(args[0]) + ".png"
			}
			ext := filepath.Ext(out)
			if !strings.EqualFold(ext, ".png") {
				return errors.New("--out must name a file that ends in .png, not " + out)
			}
			request.Path = func(name string) string {
				if single || name == picture.Sheet {
					return out
				}
				return strings.TrimSuffix(out, ext) + "." + name + ext
			}
			return stills(cmd, args[0], &request.Style, func(m *model.Model) (*picture.Rendering, error) {
				return picture.Render(cmd.Context(), m, request)
			})
		},
	}
	addStyleFlags(cmd, &request.Style, "1024 x 1024 for each view")
	flags := cmd.Flags()
	flags.StringVarP(&out, "out", "o", "", "the PNG `file`; several images put their name before .png (default: beside the script)")
	flags.BoolVar(&separate, "separate", false, "write front, right, top and iso as a file each")
	flags.BoolVar(&request.Sheet, "sheet", false, "write the sheet as well as --separate or --pose")
	flags.StringArrayVar(&request.Poses, "pose", nil, "look from `azimuth,elevation` in degrees; 0,0 is the front (repeats)")
	flags.StringVar(&section, "section", "", "cut at `axis=mm`, such as z=10, and keep the negative side")
	flags.BoolVar(&flip, "section-flip", false, "keep the positive side")
	flags.Float64Var(&request.Explode, "explode", 0, "move parts apart by this `factor` of their distance from the centre")
	flags.StringVar(&request.ExplodeMode, "explode-mode", "radial", "radial, x, y or z")
	flags.StringVar(&request.Preset, "preset", "", "publish: on white, without titles, axes or dimensions")
	flags.Bool("no-mechanism-check", false, "no effect, because render checks no mechanism: only animate looks for collisions")
	cmd.AddCommand(newRenderInspectCommand())
	return cmd
}

func newRenderInspectCommand() *cobra.Command {
	var bundle picture.Bundle
	cmd := &cobra.Command{
		Use:   "inspect <file> <outDir>",
		Short: "Write the four views as colour, part mask, depth and normals, with a manifest",
		Args:  asInUsage,
		RunE: func(cmd *cobra.Command, args []string) error {
			words := []string{cmd.Root().Name()}
			for _, arg := range os.Args[1:] {
				words = append(words, diag.ShellWord(arg))
			}
			bundle.ScriptPath, bundle.Dir, bundle.Command = args[0], args[1], strings.Join(words, " ")
			return stills(cmd, args[0], &bundle.Style, func(m *model.Model) (*picture.Rendering, error) {
				return picture.Inspect(cmd.Context(), m, bundle)
			}, filepath.Join(bundle.Dir, picture.ManifestName))
		},
	}
	addStyleFlags(cmd, &bundle.Style, "1024 x 1024")
	cmd.Flags().StringSliceVar(&bundle.Channels, "channels", []string{"rgb"}, "any of rgb, mask, depth and normals")
	return cmd
}
