// Package occt drives OpenCASCADE through an occt-draw child process.
//
// occt-draw is a full Tcl interpreter, so nothing but this package's own text,
// numbers and generated names is ever sent to it: see Work.do. It also carries
// on after errors and returns broken shapes: see Work.Valid.
package occt

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"ksupervise/diag"
	"ksupervise/internal/cad/helper"
	"ksupervise/internal/cad/mesh"
)

// Program is occt-draw. Without the second package it cannot load its modelling commands.
var Program = helper.Program{Name: "occt-draw", Setting: "KERNELCAD_OCCT_DRAW", Packages: "occt-draw libocct-draw-dev"}

// Failed is the code of an operation that OpenCASCADE could not do.
const Failed = "feature.kernel-failed"

const memoryLimit = 4 << 30

// stepLimit is the processor time that one operation may take. Tests shorten it.
var stepLimit = 2 * time.Minute

//go:embed driver.tcl
var driver []byte

// A Kernel is one occt-draw process, started on first use. It is for one goroutine at a time.
type Kernel struct {
	draw   *helper.Dialogue
	dir    string
	mark   string
	serial int
	dead   error // why it cannot be used any more

	valid      map[Shape]bool
	volumes    map[Shape]float64
	bounds     map[Shape]mesh.Box
	measures   map[Shape]Measures
	topologies map[Shape]*Topology
}

// Close ends the process and removes its files.
func (k *Kernel) Close() {
	if k.draw != nil {
		k.draw.Close()
	}
	if k.dir != "" {
		_ = os.RemoveAll(k.dir) // it is in the temporary directory
	}
	*k = Kernel{dead: diag.New(helper.Failed, "The model has been closed.", "")}
}

func (k *Kernel) start(ctx context.Context) (err error) {
	if k.dir, err = os.MkdirTemp("", "kernelcad-occt-"); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(k.dir, "driver.tcl"), append([]byte(profileDriver), driver...), 0o600); err != nil {
		return err
	}
	// The process outlives the call that happens to start it.
	if k.draw, err = Program.Converse(context.WithoutCancel(ctx), helper.Job{Args: []string{"-b", "-f", "driver.tcl"}, Dir: k.dir}); err != nil {
		return err
	}
	// This fails only where a lower limit is in force already, or the process has ended.
	_ = unix.Prlimit(k.draw.PID(), unix.RLIMIT_DATA, &unix.Rlimit{Cur: memoryLimit, Max: memoryLimit}, nil)
	k.mark = rand.Text()
	k.valid, k.volumes, k.bounds = map[Shape]bool{}, map[Shape]float64{}, map[Shape]mesh.Box{}
	k.measures, k.topologies = map[Shape]Measures{}, map[Shape]*Topology{}
	_, err = k.ask(ctx, k.mark+"\npload MODELING; bnondestructive 1; setfillhistory 0")
	if err != nil && k.dead == nil {
		return diag.New(helper.Missing, "occt-draw cannot load its modelling commands.", Program.InstallHint())
	}
	return err
}

// ask sends one line and returns its result.
func (k *Kernel) ask(ctx context.Context, line string) (string, error) {
	if k.dead == nil && k.draw == nil {
		k.dead = k.start(ctx)
	}
	if k.dead != nil {
		return "", k.dead
	}
	limited, cancel := helper.ProcessClock(k.draw.PID()).WithLimit(ctx, stepLimit)
	defer cancel()
	defer context.AfterFunc(limited, k.draw.Stop)()
	_, err := fmt.Fprintln(k.draw, line)
	for err == nil {
		line, err = k.draw.ReadString('\n')
		if answer, ok := strings.CutPrefix(line, k.mark+" "); ok && err == nil {
			result := strings.TrimSpace(answer[1:])
			if answer[0] != '0' {
				return "", diag.New(Failed, strings.TrimSuffix("OpenCASCADE failed: "+helper.LastLines(result, 1), ": "), "")
			}
			return result, nil
		}
	}
	switch k.dead = k.draw.Broken(); {
	case ctx.Err() != nil:
		k.dead = Program.Stopped(ctx, 0)
	case limited.Err() != nil:
		k.dead = Program.Stopped(limited, stepLimit)
	}
	return "", k.dead
}

// A Shape names a shape that lives in a Kernel. It never changes.
type Shape struct {
	name string
	// polyhedral is set where all faces are known to be flat and all edges straight.
	// Such a shape is integrated exactly by a fixed rule, several times faster.
	polyhedral bool
	// approximate is set where some faces only come close to the surface that they stand for.
	approximate bool
}

// from returns s, marked as polyhedral if all that it was made of are, and as approximate if any is.
func (s Shape) from(sources ...Shape) Shape {
	s.approximate = slices.ContainsFunc(sources, func(source Shape) bool { return source.approximate })
	s.polyhedral = !slices.ContainsFunc(sources, func(source Shape) bool { return !source.polyhedral })
	return s
}

// precision is the argument that makes OpenCASCADE integrate adaptively, where that is needed.
func (s Shape) precision() tcl { return choose(s.polyhedral, "", "1e-9") }

// Work is a series of operations. After one has failed the others do nothing
// and return zero values, so that the error is checked once, with Err.
type Work struct {
	kernel *Kernel
	ctx    context.Context
	err    error
}

// Work begins a series of operations. If ctx ends during one, the kernel is lost.
func (k *Kernel) Work(ctx context.Context) *Work { return &Work{kernel: k, ctx: ctx} }

// Err returns the first error. The end of the context is one, so a loop that checks
// Err stops also where all its answers are remembered, and occt-draw is not asked.
func (w *Work) Err() error {
	if w.err == nil && w.ctx.Err() != nil {
		w.err = Program.Stopped(w.ctx, 0)
	}
	return w.err
}

// Fail sets the error, unless there is one.
func (w *Work) Fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

// Try runs operations that OpenCASCADE may be unable to do, and reports whether
// they worked. Any other error, such as a crash, stays.
func (w *Work) Try(operations func()) bool {
	if w.err != nil {
		return false
	}
	operations()
	if d, ok := errors.AsType[*diag.Diagnostic](w.err); ok && d.Code == Failed {
		w.err = nil
		return false
	}
	return w.err == nil
}

// tcl is text that this package wrote.
type tcl string

// do runs Tcl in which each %v stands for a number, a vector, a shape, or a list of those.
func (w *Work) do(format tcl, args ...any) string {
	line := w.format(format, args...)
	if w.Err() != nil {
		return ""
	}
	var result string
	result, w.err = w.kernel.ask(w.ctx, string(line))
	return result
}

func (w *Work) format(format tcl, args ...any) tcl {
	words := make([]any, len(args))
	for i, arg := range args {
		words[i] = w.word(arg)
	}
	return tcl(fmt.Sprintf(string(format), words...))
}

func (w *Work) word(arg any) string {
	switch v := arg.(type) {
	case tcl:
		return string(v)
	case Shape:
		return v.name
	case int:
		return strconv.Itoa(v)
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			w.Fail(diag.New(Failed, "The geometry is degenerate.", ""))
		}
		return strconv.FormatFloat(v, 'g', -1, 64)
	case mesh.Vec:
		return words(w, v[:])
	case []mesh.Vec:
		return words(w, v)
	case []Shape:
		return words(w, v)
	case []tcl:
		return words(w, v)
	}
	panic(fmt.Sprintf("occt: a %T may not go into Tcl", arg))
}

func words[T any](w *Work, items []T) string {
	list := make([]string, len(items))
	for i, item := range items {
		list[i] = w.word(item)
	}
	return strings.Join(list, " ")
}

func (w *Work) fresh() Shape {
	w.kernel.serial++
	return Shape{name: "s" + strconv.Itoa(w.kernel.serial)}
}

// make runs Tcl in which @ stands for a new shape. Many commands fail by making none.
func (w *Work) make(format tcl, args ...any) Shape {
	s := w.fresh()
	format += `; if {![string match "* shape *" [whatis @]]} {error "there is no result"}`
	w.do(tcl(strings.ReplaceAll(string(format), "@", s.name)), args...)
	return s
}

// numbers runs Tcl that returns n numbers.
func (w *Work) numbers(n int, format tcl, args ...any) []float64 {
	t := tokens{words: strings.Fields(w.do(format, args...))}
	values := make([]float64, n)
	for i := range values {
		values[i] = t.number()
	}
	w.Fail(t.err)
	return values
}

// tokens reads what occt-draw wrote. After an error it returns zeros.
type tokens struct {
	words []string
	err   error
}

var errGarbled = diag.New(Failed, "OpenCASCADE gave an answer that cannot be read.", "")

func (t *tokens) word() string {
	if len(t.words) == 0 || t.err != nil {
		t.err = errGarbled
		return ""
	}
	word := t.words[0]
	t.words = t.words[1:]
	return word
}

func (t *tokens) number() float64 {
	n, err := strconv.ParseFloat(t.word(), 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		t.err = errGarbled
		return 0
	}
	return n
}

func (t *tokens) integer() int { return int(t.number()) }

func (t *tokens) vec() mesh.Vec { return mesh.Vec{t.number(), t.number(), t.number()} }
