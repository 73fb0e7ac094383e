//go:build field

package lab

var programs = []program{
	// CAD and simulation
	{name: "OpenSCAD", does: "carves a part with a library outside the workspace", needs: "--read /outside/lab.scad",
		setUp: bore + ` >$O/lab.scad; echo "use <$O/lab.scad> difference() { cube(10); bore(); }" >part.scad`, job: carve},
	{name: "OpenSCAD's user library", does: "the same, with the library in home", needs: "--read ~/.local/share/OpenSCAD/libraries",
		setUp: `d=~/.local/share/OpenSCAD/libraries; mkdir -p $d; ` + bore + ` >$d/lab.scad; echo "use <lab.scad> difference() { cube(10); bore(); }" >part.scad`, job: carve},
	{name: "FreeCAD", does: "`freecadcmd` writes a box as STEP, and reads it back", prints: "volume 24",
		setUp: `echo 'import Part; Part.makeBox(2, 3, 4).exportStep("box.step"); open("result", "w").write("volume %.0f" % Part.read("box.step").Volume)' >box.py`,
		job:   `freecadcmd box.py >&2; cat result`},
	{name: "FreeCAD's user settings", does: "reads a preference that an earlier run saved", prints: "42", needs: "--read ~/.config/FreeCAD",
		setUp: `freecadcmd -c 'App.ParamGet("User parameter:BaseApp/Lab").SetInt("n", 42); App.saveParameter()'
			echo 'open("result", "w").write(str(App.ParamGet("User parameter:BaseApp/Lab").GetInt("n")))' >get.py`,
		job: `freecadcmd get.py >&2; cat result`},
	{name: "PrusaSlicer", does: "slices a cube", prints: "filament used",
		setUp: cube, job: `prusa-slicer -g cube.stl -o cube.gcode >&2; grep 'filament used' cube.gcode`},
	{name: "ADMesh", does: "checks a mesh", prints: "125.0", setUp: cube, job: `admesh cube.stl | grep Volume`},
	{name: "gmsh", does: "meshes a box", prints: "$Elements",
		setUp: `echo 'SetFactory("OpenCASCADE"); Box(1) = {0, 0, 0, 1, 1, 1}; Mesh.MeshSizeMin = 1;' >box.geo`, job: `gmsh -3 box.geo >&2; cat box.msh`},
	{name: "CalculiX", does: "pulls on a cube", prints: "displacements", setUp: pulledBar, job: `ccx bar >&2; cat bar.dat`},
	{name: "OpenFOAM", does: "meshes a case, and splits it in two", prints: "owner",
		prepare: withCavity, job: `{ ` + splitCavity + `; } >log; cksum processor*/constant/polyMesh/owner`},
	{name: "Open MPI", does: "`mpirun -np 2 icoFoam -parallel`, with a display running", prints: "Courant",
		prepare: func(m *machine) { withCavity(m); withDisplay(m) }, setUp: splitCavity, job: solveCavity},
	{name: "Open MPI, closed to other machines", does: "the same, under `--listen-loopback-only`", prints: "Courant", needs: "--bind-loopback",
		flags: "--listen-loopback-only", prepare: func(m *machine) { withCavity(m); m.inNamespaces(networkCard) }, setUp: splitCavity, job: solveCavity},

	// Python
	{name: "Python", does: "uses a calibration outside the workspace, if `os.path.exists` finds it", prints: "1.02", needs: "--read /outside/calibration",
		setUp: `echo 1.02 >$O/calibration`, job: `python3 -c 'import os, sys; print(open(sys.argv[1]).read() if os.path.exists(sys.argv[1]) else 1)' $O/calibration`},
	{name: "Python's own server", does: "fetches from it with urllib, and starts a process pool", prints: "200 [1, 2]",
		job: `python3 -c 'import http.server as h, multiprocessing as m, threading, urllib.request as u
result = m.Pool(2).map(abs, [-1, -2])
s = h.HTTPServer(("127.0.0.1", 0), h.SimpleHTTPRequestHandler); threading.Thread(target=s.handle_request, daemon=True).start()
print(u.urlopen("http://127.0.0.1:%d" % s.server_port).status, result)'`},
	{name: "pip", does: "`pip install --user` of a local wheel, into the workspace", prints: "25.4",
		setUp: wheel, job: `export PYTHONUSERBASE=$W/user; ` + pipInstall + `; python3 -c 'import units; print(units.inch)'`},
	{name: "pip's user packages", does: "imports what `pip install --user` put into home", prints: "25.4", needs: "--read ~/.local/lib/python3.N",
		setUp: wheel + pipInstall, job: `python3 -c 'import units; print(units.inch)'`},
	{name: "matplotlib", does: "plots to PNG", prints: "a.png",
		job: `python3 -c 'import matplotlib.pyplot as p; p.plot([1, 2]); p.savefig("a.png")'; cksum a.png`},
	{name: "conda", does: "NumPy solves a system, in an active environment in home", prints: "envs/lab [2. 3.]",
		prepare: withConda, job: `python -c 'import numpy as n, sys; print(sys.prefix, n.linalg.solve(n.eye(2), [2, 3]))'`},
	{name: "micromamba", does: "`micromamba run` enters that environment", prints: "envs/lab", needs: "--read ~/micromamba",
		prepare: withMicromamba, job: `micromamba run -n lab python -c 'import sys; print(sys.prefix)'`},

	// Compilers, runtimes and build tools
	{name: "gcc", does: "builds and runs a program", prints: "42", setUp: answerInC, job: `gcc -O2 a.c; ./a.out`},
	{name: "g++", does: "builds and runs a program", prints: "42", setUp: answerInC, job: `g++ -flto a.c; ./a.out`},
	{name: "gfortran", does: "builds and runs a program with OpenMP", prints: "2",
		setUp: `printf 'use omp_lib\nprint *, omp_get_max_threads()\nend\n' >a.f90`, job: `gfortran -fopenmp a.f90; OMP_NUM_THREADS=2 ./a.out`},
	{name: "AddressSanitizer", does: "runs a program built with it", prints: "42", needs: "ASAN_OPTIONS=detect_leaks=0",
		setUp: answerInC, job: `gcc -fsanitize=address a.c; ./a.out`},
	{name: "make", does: "`make -j2`, with a make inside it", prints: "42",
		setUp: answerInC + `cp a.c b.c; printf 'all:\n\t$(MAKE) a b\n' >Makefile`, job: `make -j2 2>&1; ./a`},
	{name: "CMake", does: "configures and builds a project", prints: "42",
		setUp: answerInC + `printf 'cmake_minimum_required(VERSION 3.16)\nproject(a C)\nadd_executable(a a.c)\n' >CMakeLists.txt`,
		job:   `cmake -B build >&2; cmake --build build >&2; build/a`},
	{name: "Go", does: "builds with a module from `~/go`", prints: "example.test/lib", needs: "--read ~/go/pkg/mod",
		prepare: withGo, setUp: goModule, job: `export GOPROXY=off; go build; go list -deps`},
	{name: "javac", does: "compiles a class, which `java` runs", prints: "42",
		setUp: `echo 'class A { public static void main(String[] a) { System.out.println(6 * 7); } }' >A.java`, job: `javac A.java; java A`},
	{name: "Java", does: "calls `File.createTempFile`", prints: "true", needs: "--private-tmp",
		setUp: `echo 'class A { public static void main(String[] a) throws Exception { System.out.println(java.io.File.createTempFile("abc", null).delete()); } }' >A.java; javac A.java`,
		job:   `java A`},
	{name: "Node", does: "`npm run` of a script that asks for the user's name", prints: "user ",
		setUp: `echo '{"scripts": {"who": "node who.js"}}' >package.json; echo 'console.log("user", require("os").userInfo().username)' >who.js`, job: `npm run -s who`},
	{name: "Perl", does: "uses a module and a temporary file", prints: "42", job: `perl -MFile::Temp -e 'my $f = File::Temp->new; print $f 6 * 7; seek $f, 0, 0; print <$f>'`},

	// Files and pictures
	{name: "git", does: "commits, with the identity in `~/.gitconfig`", prints: "Lab User", needs: "--read ~/.gitconfig",
		job: `git init -q; git commit -q --allow-empty -m Start; git log --format=%an`},
	{name: "Git LFS", does: "adds a file through the filter in `~/.gitconfig`", prints: "oid sha256", needs: "--read ~/.gitconfig",
		setUp: `git lfs install --skip-repo; git init -q; git lfs track '*.bin'; echo data >a.bin`, job: `git add a.bin; git show :a.bin`},
	{name: "tar", does: "packs and unpacks", prints: "42", setUp: `mkdir a b; echo 42 >a/n`, job: `tar czf a.tgz a; tar xzf a.tgz -C b; cat b/a/n`},
	{name: "rsync", does: "copies results out of the workspace", prints: "42", needs: "--write /outside/results",
		setUp: `mkdir a $O/results; echo 42 >a/n`, job: `rsync -aI a/ $O/results/; cat $O/results/n; rm $O/results/n`},
	{name: "SQLite", does: "fills and queries a database", prints: "42",
		job: `sqlite3 a.db 'pragma journal_mode=wal; create table t(n); insert into t values (40), (2); select sum(n) from t'`},
	{name: "gnuplot", does: "plots to PNG", prints: "a.png", job: `gnuplot -e 'set terminal pngcairo; set output "a.png"; plot sin(x)'; cksum a.png`},
	{name: "ImageMagick", does: "draws a label", prints: "a.ppm", job: `convert -font DejaVu-Sans label:M8 a.ppm; cksum a.ppm`},
	{name: "ffmpeg", does: "encodes a video", prints: "a.mp4", job: `ffmpeg -v error -f lavfi -i testsrc=d=0.2:s=64x64 -threads 1 a.mp4; cksum a.mp4`},

	// The network
	{name: "Chromium", does: "runs a page's script", prints: "<body>42",
		setUp: `echo '<body><script>document.body.innerText = 6 * 7</script>' >a.html`, job: `chromium --headless --no-sandbox --dump-dom a.html`},
	{name: "Playwright", does: "has Chromium load a page from a host, by name", prints: "210 GPa", needs: "--allow-connect mirror.lab.test:8080",
		prepare: withPlaywright, job: browse},
	{name: "curl", does: "fetches from a host, by name", prints: "210 GPa", needs: "--allow-connect mirror.lab.test:8080", prepare: withMirror, job: `curl -sS $MIRROR`},
	{name: "getent", does: "looks up the user and a host", prints: mirror, needs: "--allow-connect mirror.lab.test:PORT",
		prepare: withMirror, job: `getent passwd $(id -u); getent hosts ` + mirror},
}
