package recorder

import (
	"ksupervise/internal/audit"
	"ksupervise/internal/audit/collector"
	"ksupervise/internal/audit/store"
)

// dialCollector connects to the run's collector, if it has one. The log's file must be open.
func (w *Writer) dialCollector(socket, run string) (err error) {
	if socket != "" {
		w.collector, err = collector.Dial(socket, audit.FileName(w.started, run), store.Of(w.path), w.hurry)
	}
	return err
}

// Stored says that the first size bytes of a file in the store of kept content
// are final, and must reach the collector before the next record does.
func (w *Writer) Stored(name string, size int64) {
	if w.collector != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.collector.Stored(name, size)
	}
}
