// Package export writes audit records for other systems: spreadsheets, and a SIEM.
package export

import (
	"bufio"
	"fmt"
	"strconv"
	"strings"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/review"
)

// An Encoder writes one record of the run that start describes. The caller
// flushes the output, which is when a failure to write shows at the latest.
type Encoder func(start *audit.Start, r *audit.Record) error

// New returns the encoder of a format: csv or ocsf.
func New(format string, out *bufio.Writer) (Encoder, error) {
	switch strings.ToLower(format) {
	case "csv":
		return newCSV(out), nil
	case "ocsf":
		return newOCSF(out), nil
	}
	return nil, fmt.Errorf("--format %q is neither csv nor ocsf", format)
}

const csvHeader = "run,seq,time,user,host,event,pid,ppid,exe,op,decision,code,path,to,address,count,calls,size,sha256,status,detail,uid\r\n"

func newCSV(out *bufio.Writer) Encoder {
	_, _ = out.WriteString(csvHeader)
	// Where the list separator is a semicolon, a spreadsheet starts a cell after each.
	guard := strings.NewReplacer(`"`, `""`, ";=", ";'=", ";+", ";'+", ";-", ";'-", ";@", ";'@", `;"`, `;'""`)
	return func(start *audit.Start, r *audit.Record) error {
		for i, cell := range []string{
			start.Run.String(), strconv.FormatInt(r.Seq, 10), r.Time.UTC().Format("2006-01-02T15:04:05.000000Z"), review.User(start).String(), start.Host.String(),
			string(r.Event), positive(r.PID), positive(r.PPID), r.Exe.String(), r.Op.String(), r.Decision.String(), r.Code.String(),
			r.Path.String(), r.To.String(), r.Address.String(), positive(r.Count()), review.Join(r.Calls, " "),
			optional(r.Size), r.SHA256.String(), optional(r.Status), review.Detail(r), optional(start.UID),
		} {
			if i > 0 {
				_ = out.WriteByte(',')
			}
			if text := strings.TrimSpace(cell); text != "" && strings.ContainsAny(text[:1], "=+-@") {
				cell = "'" + cell
			}
			if strings.ContainsAny(cell, `",;`) {
				cell = `"` + guard.Replace(cell) + `"`
			}
			_, _ = out.WriteString(cell)
		}
		_, err := out.WriteString("\r\n")
		return err
	}
}

func positive(n int) string {
	if n <= 0 {
		return ""
	}
	return strconv.Itoa(n)
}

func optional[N int | int64](n *N) string {
	if n == nil {
		return ""
	}
	return strconv.FormatInt(int64(*n), 10)
}
