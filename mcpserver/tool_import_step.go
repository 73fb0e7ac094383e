package mcpserver

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"ksupervise/diag"
	"ksupervise/internal/cad/model"
	"ksupervise/internal/cad/safefile"
)

func init() {
	define(tool{name: "import_step", description: "Save a STEP or STL file that is given as base64, with a script that loads it. " +
		"Pass the returned script_path or code to the other tools. A script can load a file that is on disk already with lib.fromSTEP or lib.fromSTL."}, importStep)
}

const maxImport = 50_000_000

type importArgs struct {
	Content string `json:"content_base64" help:"The file, of at most 50 MB."`
	URL     string `json:"url" help:"Not built: this tool does not download."`
	Upload  *struct {
		DownloadURL string `json:"download_url"`
		FileID      string `json:"file_id"`
	} `json:"upload" help:"Not built: this tool does not download."`
	FileName  string `json:"file_name" help:"The original name. Only its extension is used, to tell the format."`
	Format    string `json:"format" enum:"step stl" help:"Default: by file_name, else step."`
	Name      string `json:"name" help:"The name of the saved files, without extension. Default: imported."`
	OutputDir string `json:"output_dir" help:"Where to save them. Default: a new directory."`
	AllowOpen bool   `json:"allow_open" help:"Accept an STL mesh that is not closed."`
}

func importStep(c *call, args importArgs) error {
	if args.URL != "" || args.Upload != nil {
		return noNetwork("import_step")
	}
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(withoutSpace.Replace(args.Content), "="))
	name := cmp.Or(args.Name, "imported")
	switch {
	case err != nil:
		return invalid("import_step: content_base64: %v.", err)
	case len(data) == 0 || len(data) > maxImport:
		return invalid("import_step: content_base64 must hold a file of at most 50 MB, and holds %d bytes.", len(data))
	case strings.ContainsAny(name, "/\x00"):
		return invalid("import_step: name must be a file's name, not a path; use output_dir for the place.")
	}
	if args.Format == "" && strings.EqualFold(filepath.Ext(args.FileName), ".stl") {
		args.Format = "stl"
	}
	if args.Format = cmp.Or(args.Format, "step"); args.AllowOpen && args.Format != "stl" {
		return invalid("import_step: allow_open is for STL; if this is STL, say so in format.")
	}
	dir, err := outputDir(args.OutputDir, "import")
	if err != nil {
		return err
	}
	modelName, scriptName := name+"."+args.Format, name+".kcad.ts"
	for _, file := range []string{modelName, scriptName} {
		if _, err := os.Lstat(dir + "/" + file); err == nil {
			return taken(dir + "/" + file)
		}
	}
	// The files reach dir only if the script builds.
	err = safefile.Add(dir, func(temp string) error {
		file := filepath.Join(temp, scriptName)
		if err := errors.Join(os.WriteFile(filepath.Join(temp, modelName), data, 0o666), os.WriteFile(file, []byte(args.loader("./"+modelName)), 0o666)); err != nil {
			return err
		}
		return c.build(script{File: file}, func(m *model.Model) error {
			measures, err := c.measure(m, "")
			if err == nil {
				c.result["bbox"] = measures.Bounds
			}
			return err
		})
	})
	if failed, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(err, fs.ErrExist) {
		return taken(failed.Path)
	} else if err != nil {
		return err
	}
	c.result["format"], c.result["model_path"], c.result["script_path"] = args.Format, dir+"/"+modelName, dir+"/"+scriptName
	c.result["code"] = args.loader(dir + "/" + modelName)
	return nil
}

var withoutSpace = strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "")

func taken(path string) error {
	return diag.New(model.OutputExists, path+" exists already.", "Choose another name or output_dir.")
}

// loader returns a script that loads the file at path.
func (args importArgs) loader(path string) string {
	literal, _ := jsonText(path) // a string always has a JSON form
	if args.AllowOpen {
		literal += ", {allowOpen: true}"
	}
	return fmt.Sprintf("return await lib.from%s(%s);\n", strings.ToUpper(args.Format), literal)
}
