package render

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/inspector"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"ksupervise/diag"
	"ksupervise/internal/cad/helper"
)

var chromium = helper.Chromium

// lockDown is what every browser is started with. The player is put into the
// blank page through the control pipe, so no host needs an exception: the
// resolver rule covers even the proxy's address, and nothing is ever dialled.
var lockDown = []chromedp.ExecAllocatorOption{
	chromedp.Flag("remote-debugging-pipe", true),
	chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"),
	chromedp.Flag("proxy-server", "http://127.0.0.1:9"),
	chromedp.Flag("proxy-bypass-list", "<-loopback>"),
	chromedp.Flag("force-webrtc-ip-handling-policy", "disable_non_proxied_udp"),
	chromedp.Flag("disable-quic", true),
	chromedp.Flag("disable-background-networking", true),
	chromedp.Flag("disable-component-update", true),
	chromedp.Flag("disable-component-extensions-with-background-pages", true),
	chromedp.Flag("disable-domain-reliability", true),
	chromedp.Flag("disable-sync", true),
	chromedp.Flag("no-pings", true),
	chromedp.Flag("metrics-recording-only", true),
	chromedp.Flag("disable-features", "Translate,MediaRouter,OptimizationHints,NetworkTimeServiceQuerying,WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,WebUIReloadButton,SpareRendererForSitePerProcess"),

	// Software WebGL draws the same on every machine, and opens no device.
	chromedp.Flag("use-angle", "swiftshader"),
	chromedp.Flag("enable-unsafe-swiftshader", true),
	chromedp.Flag("disable-gpu-compositing", true),
	chromedp.Flag("disable-gpu-watchdog", true), // we have our own limit
}

// cannotSandbox matches what Chromium says where it can have neither a user namespace nor its setuid helper.
var cannotSandbox = regexp.MustCompile(`No usable sandbox|SUID sandbox helper|setuid sandbox|Failed to move to new (PID )?namespace`)

// A browser is a Chromium of our own, with one blank page.
type browser struct {
	caller context.Context
	page   context.Context
	end    context.CancelCauseFunc
	reap   func() // waits for the process, once end was called
	cmd    *exec.Cmd
	dir    string
	output helper.Tail
}

// openBrowser starts Chromium, with its own sandbox if that can be had.
func openBrowser(ctx context.Context, notice func(string)) (*browser, error) {
	path, err := helper.FindChromium()
	if err != nil {
		return nil, err
	}
	why := "it is run by root"
	if os.Geteuid() != 0 {
		b, output, err := launch(ctx, path, true)
		if err == nil || !cannotSandbox.MatchString(output) {
			return b, err
		}
		why = "this system gives it no user namespace"
	}
	if notice != nil {
		notice("Chromium runs without its own sandbox, because " + why + ".")
	}
	b, _, err := launch(ctx, path, false)
	return b, err
}

// launch also returns what a browser that failed has printed.
func launch(ctx context.Context, path string, sandbox bool) (*browser, string, error) {
	dir, err := os.MkdirTemp("", "kernelcad-browser-")
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		return nil, "", fmt.Errorf("cannot make a directory for Chromium: %w", err)
	}
	b := &browser{caller: ctx, dir: dir}
	options := append(append(chromedp.DefaultExecAllocatorOptions[:], lockDown...),
		chromedp.ExecPath(path),
		chromedp.Flag("no-sandbox", !sandbox),
		chromedp.UserDataDir(filepath.Join(dir, "profile")),
		chromedp.CombinedOutput(&b.output),
		// TMPDIR is relative because Chromium puts a socket there, whose path may have only 107 bytes.
		chromedp.Env("TMPDIR=.", "HOME="+dir, "XDG_CONFIG_HOME="+dir, "XDG_CACHE_HOME="+dir, "XDG_DATA_HOME="+dir, "XDG_RUNTIME_DIR="+dir,
			"DISPLAY=", "WAYLAND_DISPLAY=", "DBUS_SESSION_BUS_ADDRESS=disabled:", "DBUS_SYSTEM_BUS_ADDRESS=disabled:"),
		chromedp.ModifyCmdFunc(func(cmd *exec.Cmd) {
			b.cmd, cmd.Dir = cmd, dir
			helper.OwnGroup(cmd)
		}))
	life, end := context.WithCancelCause(ctx)
	allocator, reap := chromedp.NewExecAllocator(life, options...)
	b.page, _ = chromedp.NewContext(allocator, chromedp.WithErrorf(func(string, ...any) {})) // it ends with life
	b.end, b.reap = end, reap
	if err := b.step(b.attach); err != nil {
		return nil, b.output.String(), err
	}
	helper.Claim(ctx, b.cmd.Process.Pid, "")
	return b, "", nil
}

var errPageCrashed = errors.New("the process of its page crashed")

// attach starts the browser, and takes charge of its page.
func (b *browser) attach() error {
	if err := chromedp.Do(b.page); err != nil {
		return err
	}
	// The browser outlives a page that crashes, and would leave our calls unanswered.
	crashes := chromedp.Events(b.page, inspector.TargetCrashed)
	go func() {
		for _, err := range crashes {
			if err == nil {
				b.end(errPageCrashed)
			}
			return
		}
	}()
	return b.blockRequests()
}

// blockRequests aborts all that the page asks for. Only data: and blob: URLs, which are no requests, can be loaded.
func (b *browser) blockRequests() error {
	requests := chromedp.Events(b.page, fetch.RequestPaused)
	go func() {
		for request, err := range requests {
			if err != nil {
				return
			}
			// If this fails the request stays paused, which is as good.
			_, _ = chromedp.Call(b.page, fetch.FailRequest, fetch.FailRequestParams{RequestID: request.RequestID, ErrorReason: network.ErrorReasonBlockedByClient})
		}
	}()
	_, err := chromedp.Call(b.page, fetch.Enable, fetch.EnableParams{})
	return err
}

// evaluate runs JavaScript that gives a string, or a promise of one.
func (b *browser) evaluate(script string) (result string, err error) {
	err = b.step(func() (err error) {
		result, err = chromedp.Run(b.page, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
		return err
	})
	return result, err
}

// step does something with the browser, within the time limit. After a failure the browser is gone.
func (b *browser) step(do func() error) error {
	limit, err := stepLimit()
	if err != nil {
		b.close()
		return err
	}
	stop := watch(limit, func() { b.end(errStalled) })
	err = do()
	stop()
	if err == nil {
		return nil
	}
	cause := context.Cause(b.page)
	b.close()
	switch {
	case b.caller.Err() != nil:
		return chromium.Stopped(b.caller, 0)
	case errors.Is(cause, errStalled):
		return stalled(chromium, limit)
	case errors.Is(cause, errPageCrashed):
		err = cause
	}
	return diag.New(helper.Failed, b.postMortem(err), "Check that Chromium starts on this machine and has enough memory. "+chromium.Setting+" can name another.")
}

// postMortem says how the browser, which has been reaped, came to fail.
func (b *browser) postMortem(err error) string {
	if b.cmd == nil || b.cmd.ProcessState == nil {
		return fmt.Sprintf("chromium could not be run: %v.", err)
	}
	status, _ := b.cmd.ProcessState.Sys().(syscall.WaitStatus)
	message := fmt.Sprintf("chromium ended early, with exit status %d.", status.ExitStatus())
	if _, byItself := errors.AsType[*exec.ExitError](err); status.Signal() == syscall.SIGKILL && !byItself {
		return "chromium could not draw: " + helper.LastLines(err.Error(), 4)
	} else if status.Signaled() {
		message = fmt.Sprintf("chromium crashed (%v).", status.Signal())
	}
	if said := helper.LastLines(noise.ReplaceAllString(b.output.String(), ""), 3); said != "" {
		message += " It said: " + said
	}
	return message
}

// noise matches the complaints of a healthy Chromium that has no desktop and no network.
var noise = regexp.MustCompile(`(?mi)^.*(dbus|netlink|udev|gcm|GL Driver Message).*$`)

// close ends the browser and its children, and removes their files. It may be called twice.
func (b *browser) close() {
	if b.dir == "" {
		return
	}
	b.end(nil)
	b.reap()
	if b.cmd != nil && b.cmd.Process != nil {
		_ = b.cmd.Cancel() // the children of a browser that crashed
	}
	_ = os.RemoveAll(b.dir)
	b.dir = ""
}
