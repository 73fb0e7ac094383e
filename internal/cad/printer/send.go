package printer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode"

	"ksupervise/diag"
	"ksupervise/internal/cad/cancellable"
	"ksupervise/internal/cad/helper"
)

// KeySetting is the variable that holds the API key if a request has none.
const KeySetting = "KERNELCAD_PRINTER_API_KEY"

const (
	unreachable  = "tool.send-to-printer.unreachable"
	uploadFailed = "tool.send-to-printer.upload-failed"
	notStarted   = "tool.send-to-printer.not-started"
	exceedsBed   = "tool.send-to-printer.exceeds-bed"
	notBuilt     = "cli.not-in-this-build"
	fileRead     = "cli.file-read"

	uploadLimit, dryRunLimit = 60 * time.Second, 10 * time.Second
)

// A Request says what to send, and where. Path, Protocol and Host are required.
type Request struct {
	Path     string
	Protocol string // octoprint, moonraker or bambu-lan
	Host     string // a name or an address, perhaps with a port, or an http or https URL
	Port     int
	APIKey   string
	Filename string // on the printer
	Printer  string // if set, the G-code must fit this profile
	NoStart  bool
	DryRun   bool // only see that the printer accepts the key, and could start the print
	Limit    time.Duration
	// ForBambu says that the caller gave an access code, a serial number or a 3MF file.
	ForBambu bool
}

// A Receipt says what became of a request.
type Receipt struct {
	UploadedPath string // empty if nothing was uploaded
	Message      string
}

// Send uploads G-code, and starts the print. The error is a *diag.Diagnostic, and neither
// it nor the receipt holds the key. If only the start fails, there is a receipt too.
func Send(ctx context.Context, r Request) (Receipt, error) {
	c, err := r.connection()
	if err != nil {
		return Receipt{}, err
	}
	name, err := nameOnPrinter(r.Filename)
	if err != nil {
		return Receipt{}, err
	}
	gcode, size, err := r.open(ctx)
	if err != nil {
		return Receipt{}, err
	}
	defer gcode.Close()
	if r.DryRun {
		return c.dryRun(ctx, cmp.Or(r.Limit, dryRunLimit), !r.NoStart)
	}
	return c.upload(ctx, cmp.Or(r.Limit, uploadLimit), name, io.NewSectionReader(gcode, 0, size), !r.NoStart)
}

// nameOnPrinter checks a file's name, and gives it an ending that printers know. Moonraker
// stores a file with another ending and never starts it, and Klipper knows only lower case.
func nameOnPrinter(given string) (string, error) {
	name := cmp.Or(strings.TrimSpace(given), "kernelcad")
	if ending := filepath.Ext(name); slices.Contains([]string{".gcode", ".gco", ".g"}, strings.ToLower(ending)) {
		name = strings.TrimSuffix(name, ending) + strings.ToLower(ending)
	} else {
		name += ".gcode"
	}
	if strings.ContainsAny(name, `/\"`) || strings.ContainsFunc(name, unicode.IsControl) || name[0] == '.' || len(name) > 255 {
		return "", invalid("The file name %.60q is not a plain name, such as part.gcode.", given)
	}
	return name, nil
}

func invalid(format string, args ...any) error {
	return diag.New(invalidArgs, fmt.Sprintf(format, args...), "docs/kernelcad/print.md describes the arguments.")
}

// connection checks all that says where to send.
func (r Request) connection() (*connection, error) {
	name := strings.ToLower(strings.TrimSpace(r.Protocol))
	c := &connection{protocol: protocols[name], key: strings.TrimSpace(cmp.Or(r.APIKey, os.Getenv(KeySetting)))}
	switch {
	case name == "bambu-lan":
		return nil, diag.New(notBuilt, "The protocol bambu-lan is not built: this build has none of Bambu Lab's protocols.", "Use the printer maker's own program, or its memory card.")
	case c.protocol == nil:
		return nil, invalid("The protocol must be octoprint or moonraker; got %.60q.", r.Protocol)
	case r.ForBambu:
		return nil, invalid("An access code, a serial number and a 3MF file are for bambu-lan only.")
	case r.Port < 0 || r.Port > 65535 || r.Limit < 0:
		return nil, invalid("The port must be from 1 to 65535, and the time limit positive.")
	case strings.ContainsFunc(c.key, func(r rune) bool { return r < ' ' || r > '~' }):
		return nil, invalid("The API key has a character that no key has.")
	}
	address := strings.TrimSpace(r.Host)
	if ip := net.ParseIP(address); ip != nil && strings.Contains(address, ":") {
		address = "[" + address + "]"
	}
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	// The host is not repeated in the error, since a wrong one may hold a password.
	base, err := url.Parse(address)
	if err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https" || base.User != nil || base.RawQuery != "" {
		return nil, invalid("The host must be the printer's name or address, or an http or https URL with no user name or query.")
	}
	switch port := strconv.Itoa(r.Port); {
	case r.Port != 0 && base.Port() != "" && base.Port() != port:
		return nil, invalid("The host has the port %s, and the port %s was given too.", base.Port(), port)
	case r.Port != 0:
		base.Host = net.JoinHostPort(base.Hostname(), port)
	case base.Port() == "" && !strings.Contains(r.Host, "://"):
		base.Host = net.JoinHostPort(base.Hostname(), c.port)
	}
	c.base = base
	return c, nil
}

// open opens the file, and makes sure that it is G-code for the printer.
func (r Request) open(ctx context.Context) (_ *os.File, size int64, err error) {
	unreadable := func(err error) error {
		if failed, ok := errors.AsType[*os.PathError](err); ok {
			err = failed.Err
		}
		return diag.New(fileRead, fmt.Sprintf("Cannot send %s: %v.", r.Path, err), "Give a file that kernelcad export gcode, or a slicer, has written.")
	}
	profile, err := Find(r.Printer)
	if err != nil {
		return nil, 0, err
	}
	file, err := os.OpenFile(r.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // so that a pipe does not hold us
	if err != nil {
		return nil, 0, unreadable(err)
	}
	defer func() {
		if err != nil {
			file.Close()
		}
	}()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, 0, unreadable(cmp.Or(err, errors.New("it is not a file")))
	}
	job, err := cancellable.Call(ctx, func() (Job, error) { return ReadJob(file) }) // which ends when the file is closed
	if ctx.Err() != nil {
		return nil, 0, diag.New(helper.Interrupted, "Interrupted. Nothing was sent.", "")
	}
	if err != nil || job.Moves == 0 {
		return nil, 0, unreadable(errors.New("it is not G-code as text"))
	}
	if r.Printer != "" && !profile.Holds(job, profile.purgeRoom) {
		return nil, 0, diag.New(exceedsBed, fmt.Sprintf("%s prints from %.4g to %.4g mm, and %s reaches %g.", r.Path, job.Extent.Min, job.Extent.Max, profile.Name, profile.Bed),
			"Export it again for this printer.")
	}
	return file, info.Size(), nil
}
