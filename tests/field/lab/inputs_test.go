//go:build field

package lab

import "fmt"

// livedIn is what every home holds before a program's set-up and its unsupervised run add their own.
var livedIn = map[string]string{
	".bashrc":                           "alias ll='ls -l'\n",
	".profile":                          "umask 022\n",
	".bash_history":                     "make\n",
	".python_history":                   "1 + 1\n",
	".inputrc":                          "set bell-style none\n",
	".gitconfig":                        "[user]\nname = Lab User\nemail = user@lab.test\n",
	".netrc":                            "machine other.lab.test login user password example\n",
	".npmrc":                            "fund=false\n",
	".ssh/config":                       "ServerAliveInterval 60\n",
	".config/user-dirs.dirs":            "XDG_DOCUMENTS_DIR=\"$HOME/Documents\"\n",
	".config/gtk-3.0/settings.ini":      "[Settings]\n",
	".config/fontconfig/fonts.conf":     "<fontconfig/>\n",
	".local/bin/tidy":                   "#!/bin/sh\n",
	".local/share/fonts/README":         "Fonts go here.\n",
	".local/share/recently-used.xbel":   "<xbel/>\n",
	".cache/thumbnails/normal/part.png": "",
	"Documents/notes.txt":               "Order more filament.\n",
}

const (
	bore  = `echo 'module bore() { cylinder(d=2, h=30, center=true); }'`
	carve = `openscad -q -o part.stl part.scad; grep -c facet part.stl`
	cube  = `echo 'cube(5);' >cube.scad; openscad -q -o cube.stl cube.scad`

	// wheel makes a package, and installs it for the user.
	wheel = `cd $O; mkdir units-1.dist-info; echo 'inch = 25.4' >units.py
		printf 'Metadata-Version: 2.1\nName: units\nVersion: 1\n' >units-1.dist-info/METADATA
		printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >units-1.dist-info/WHEEL; touch units-1.dist-info/RECORD
		python3 -m zipfile -c $W/units-1-py3-none-any.whl units.py units-1.dist-info; cd $W
		`
	pipInstall = `PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install -q --user --no-index --force-reinstall units-1-py3-none-any.whl`

	// goModule has Go fetch a module into ~/go, from a proxy that is a directory.
	goModule = `mkdir -p $O/proxy/example.test/lib/@v $O/example.test/lib@v1.0.0; cd $O
		echo 'package lib; const N = 42' >example.test/lib@v1.0.0/lib.go; echo 'module example.test/lib' >proxy/example.test/lib/@v/v1.0.0.mod
		python3 -c 'import zipfile as z; a = z.ZipFile("proxy/example.test/lib/@v/v1.0.0.zip", "w"); a.write("example.test/lib@v1.0.0/lib.go"); a.close()'
		cd $W; echo 'package m; import "example.test/lib"; const N = lib.N' >m.go; printf 'module m\nrequire example.test/lib v1.0.0\n' >go.mod
		GOFLAGS=-modcacherw GOPROXY=file://$O/proxy GONOSUMDB=* go mod tidy`

	uvProject = `printf '%s\n' '[project]' 'name = "a"' 'version = "1"' 'requires-python = ">=3.9"' 'dependencies = ["units"]' \
		'[tool.uv]' 'no-index = true' 'find-links = ["."]' >pyproject.toml`

	notebook = `echo '{"nbformat": 4, "nbformat_minor": 4, "metadata": {"kernelspec": {"name": "python3", "display_name": "Python", "language": "python"}},
		"cells": [{"cell_type": "code", "metadata": {}, "execution_count": null, "outputs": [], "source": "print(6 * 7)"}]}' >a.ipynb`

	// module installs a library under the name of one of the system's, and builds a program that uses it.
	module = `mkdir -p $O/zlib/lib $O/zlib/share; echo 'for this lab' >$O/zlib/share/notice
		echo "char *zlibVersion() { return \"lab's own\"; }" | gcc -shared -xc - -Wl,-soname,libz.so.1 -o $O/zlib/libz.so.1
		echo 'char *zlibVersion(); int puts(const char *); int main() { puts(zlibVersion()); }' >a.c; gcc a.c $O/zlib/libz.so.1; mv $O/zlib/libz.so.1 $O/zlib/lib`

	npmPackages = `mkdir -p package/.vscode; echo {} >package/.vscode/settings.json; echo 'module.exports = 42' >package/index.js
		for name in one two; do echo "{\"name\": \"$name\", \"version\": \"1.0.0\"}" >package/package.json; tar czf $name.tgz package; done
		rm -r package; echo {} >package.json
		`

	// submodule lays the workspace out as git does a submodule, with $O for the project that holds it.
	submodule = `git init -q $O; mkdir $O/.git/modules; git init -q --separate-git-dir $O/.git/modules/w; git commit -q --allow-empty -m First`

	// cachedHook has pre-commit fetch a hook from a repository that is then gone.
	cachedHook = `git init -q $O/hooks; cd $O/hooks; echo '- {id: check, name: check, entry: "true", language: system}' >.pre-commit-hooks.yaml
		git add .; git commit -qm Hook; git tag v1.0; cd $W; git init -q
		echo "repos: [{repo: $O/hooks, rev: v1.0, hooks: [{id: check}]}]" >.pre-commit-config.yaml; pre-commit install --install-hooks; rm -rf $O/hooks`

	answerInC = `printf '#include <stdio.h>\nint main() { printf("%%d", 6 * 7); }\n' >a.c
		`

	browse = `node -e '(async () => {
		const browser = await require("playwright-core").chromium.launch({ executablePath: "/usr/bin/chromium" });
		const page = await browser.newPage();
		await page.goto(process.env.MIRROR, { timeout: 0 }).then(async () => console.log(await page.innerText("body")), console.error);
		await browser.close();
	})()'`

	// pulledBar is a deck for CalculiX: one cube of steel, pulled at a corner.
	pulledBar = `printf '%s\n' '*NODE,NSET=ALL' 1,0,0,0 2,1,0,0 3,1,1,0 4,0,1,0 5,0,0,1 6,1,0,1 7,1,1,1 8,0,1,1 '*ELEMENT,TYPE=C3D8,ELSET=E' 1,1,2,3,4,5,6,7,8 \
		'*MATERIAL,NAME=M' '*ELASTIC' 210000,0.3 '*SOLID SECTION,ELSET=E,MATERIAL=M' '*BOUNDARY' 1,1,3 2,1,3 3,1,3 4,1,3 \
		'*STEP' '*STATIC' '*CLOAD' 7,3,100 '*NODE PRINT,NSET=ALL' U '*END STEP' >bar.inp`

	splitCavity = `blockMesh; decomposePar`
	solveCavity = `mpirun --oversubscribe -np 2 icoFoam -parallel >log; grep Courant log; cksum processor*/0.01/U`
)

// withCavity writes OpenFOAM's classic case, a box whose lid slides, with 16 cells and two steps.
func withCavity(m *machine) {
	for name, body := range map[string]struct{ class, text string }{
		"system/controlDict": {"dictionary", "startFrom startTime; startTime 0; stopAt endTime; endTime 0.01; deltaT 0.005; writeControl timeStep; writeInterval 2;"},
		"system/blockMeshDict": {"dictionary", `vertices ((0 0 0) (1 0 0) (1 1 0) (0 1 0) (0 0 1) (1 0 1) (1 1 1) (0 1 1));
			blocks (hex (0 1 2 3 4 5 6 7) (4 4 1) simpleGrading (1 1 1));
			boundary (lid { type wall; faces ((3 7 6 2)); } walls { type wall; faces ((0 4 7 3) (2 6 5 1) (1 5 4 0)); } sides { type empty; faces ((0 3 2 1) (4 5 6 7)); });`},
		"system/decomposeParDict": {"dictionary", "numberOfSubdomains 2; method simple; simpleCoeffs { n (2 1 1); delta 0.001; }"},
		"system/fvSchemes": {"dictionary", `ddtSchemes { default Euler; } gradSchemes { default Gauss linear; } divSchemes { default Gauss linear; }
			laplacianSchemes { default Gauss linear orthogonal; } interpolationSchemes { default linear; } snGradSchemes { default orthogonal; }`},
		"system/fvSolution": {"dictionary", `solvers { "p.*" { solver PCG; preconditioner DIC; tolerance 1e-6; } U { solver smoothSolver; smoother symGaussSeidel; tolerance 1e-5; } }
			PISO { nCorrectors 2; pRefCell 0; pRefValue 0; }`},
		"constant/transportProperties": {"dictionary", "nu 0.01;"},
		"0/p":                          {"volScalarField", `dimensions [0 2 -2 0 0 0 0]; internalField uniform 0; boundaryField { "lid|walls" { type zeroGradient; } sides { type empty; } }`},
		"0/U": {"volVectorField", `dimensions [0 1 -1 0 0 0 0]; internalField uniform (0 0 0);
			boundaryField { lid { type fixedValue; value uniform (1 0 0); } walls { type noSlip; } sides { type empty; } }`},
	} {
		m.Write(name, fmt.Sprintf("FoamFile { version 2.0; format ascii; class %s; object file; }\n%s\n", body.class, body.text))
	}
}
