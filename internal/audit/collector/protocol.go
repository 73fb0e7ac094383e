// Package collector keeps a copy of each run's log, and of its kept content, where the run's user cannot reach it.
//
// The collector is a service under an account of its own. It learns the user from the socket, and writes each record
// again with its own time, in a chain that it signs with its own key. So the copy is an ordinary log.
// It cannot know whether what it is sent is true, only who sent it and when.
//
// A run sends messages over a Unix socket. Each is a line, and some have bytes after it:
//
//	ksupervise collect 1 NAME    first: the name of the log
//	kept SIZE OFFSET NAME        SIZE bytes of a file in the store of kept content
//	records SIZE                 SIZE bytes of whole records
//
// The collector answers "records" with the line "ok" once it has written all that came so far. It may answer
// anything with "no REASON", and then closes the connection. It passes over what it has already, and never
// overwrites it. So after a restart of the collector a run connects again, and repeats what had no answer.
package collector

import "time"

const (
	greeting       = "ksupervise collect 1 "
	keptMessage    = "kept"
	recordsMessage = "records"
	accepted       = "ok\n"
	refused        = "no "

	// maxRecords is the most that one message holds of records: the longest record, and a buffer of others.
	maxRecords = 5 << 20
	// maxKept is the most that one message holds of kept content.
	maxKept = 1 << 20

	// patience is how long either side waits for the other in the middle of an exchange.
	patience = 30 * time.Second
)
