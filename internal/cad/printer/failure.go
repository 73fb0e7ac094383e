package printer

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"ksupervise/diag"
)

// broken explains a request that got no answer.
func (c *connection) broken(ctx context.Context, err error, limit time.Duration, uploading bool) error {
	if hint := tlsHint(err); hint != "" {
		return diag.New(unreachable, fmt.Sprintf("No secure connection to %s at %s: %s.", c.name, c.base.Host, c.quote(err.Error())), hint)
	}
	code, hint := unreachable, "Check the host and the port, and that the printer is on."
	if uploading {
		code, hint = uploadFailed, "The printer may have the file, and may be printing: look before you send it again."
	}
	cause := c.quote(err.Error())
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		cause = "the time limit of " + limit.String() + " has passed"
	} else if ctx.Err() != nil {
		code, cause = "cli.interrupted", "the request was interrupted"
	}
	return diag.New(code, fmt.Sprintf("No answer from %s at %s: %s.", c.name, c.base.Host, cause), hint)
}

// tlsHint says what to do if err is a failure of https itself.
func tlsHint(err error) string {
	const trust = "If the printer has signed its own certificate, save that in a PEM file, and set SSL_CERT_FILE to the file's path."
	switch {
	case errors.As(err, new(x509.HostnameError)):
		return "Give the host by a name that is in the printer's certificate. " + trust
	case errors.As(err, new(x509.CertificateInvalidError)):
		return "Check this machine's clock, and renew the printer's certificate."
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return trust
	case errors.As(err, new(tls.RecordHeaderError)):
		return "That port does not speak https. Check the port, or use http."
	}
	return ""
}

// beingPrinted matches the words with which Moonraker (403) and OctoPrint (409) refuse to replace the file that they print.
var beingPrinted = regexp.MustCompile(`File is loaded|File currently in use|currently being printed`)

// declined explains an answer that is no success.
func (c *connection) declined(code string, status int, said string) error {
	if beingPrinted.MatchString(said) {
		return diag.New(code, fmt.Sprintf("%s at %s is printing a file of that name, and will not replace it.", c.name, c.base.Host),
			"Wait until the print has ended, or give another file name.")
	}
	hint := "Check the protocol and the port, and the printer's state."
	if status == http.StatusUnauthorized || status == http.StatusForbidden {
		hint = "Check the API key. It can be given in " + KeySetting + "."
	} else if status/100 == 3 {
		hint = "A redirect is not followed: give the printer's final URL as the host."
	}
	message := fmt.Sprintf("%s at %s answered %d %s.", c.name, c.base.Host, status, http.StatusText(status))
	if said = c.quote(said); said != "" {
		message += " It said: " + said
	}
	return diag.New(code, message, hint)
}

func (c *connection) stranger(code string) error {
	return diag.New(code, fmt.Sprintf("The server at %s does not answer as %s does.", c.base.Host, c.name), "Check the protocol and the port.")
}

// quote makes a short line of a server's text, without the key, which a server may repeat.
func (c *connection) quote(text string) string {
	if c.key != "" {
		text = strings.ReplaceAll(text, c.key, "***")
	}
	return fmt.Sprintf("%.300s", strings.Join(strings.Fields(text), " "))
}
