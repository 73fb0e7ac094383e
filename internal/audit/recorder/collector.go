package recorder

import (
	"strings"

	"ksupervise/internal/audit"
	"ksupervise/internal/audit/collector"
)

// dialCollector connects to the run's collector, if it has one. The log's file must be open.
func (w *Writer) dialCollector(socket, run string) (err error) {
	if socket != "" {
		w.collector, err = collector.Dial(socket, audit.FileName(w.started, run), strings.TrimSuffix(w.path, ".jsonl")+".kept", w.hurry)
	}
	return err
}

// Stored says that a file of the store of kept content is new or has grown, and must
// reach the collector before the next record does. Such a file may never change otherwise.
func (w *Writer) Stored(name string) {
	if w.collector != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.collector.Stored(name)
	}
}
