// Command tracee is the program that the supervisor's tests run: it races,
// makes random file operations, and puts the supervisor under load.
package main

import (
	"fmt"
	"os"
	"strconv"
)

func main() {
	count, err := strconv.Atoi(os.Args[2])
	must(err)
	switch os.Args[1] {
	case "race":
		race(count, os.Args[3], os.Args[4], os.Args[5:])
	case "random":
		random(count)
	case "churn":
		churn(count)
	case "create-once":
		createOnce(count)
	case "guarded":
		raceGuarded(count, os.Args[3], os.Args[4])
	case "threads":
		threads(count)
	case "processes":
		processes(count)
	case "opens":
		opens(count, os.Args[3])
	case "exec-from-thread":
		execFromThread()
	default:
		must(fmt.Errorf("no job %q", os.Args[1]))
	}
}

func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "tracee:", err)
		os.Exit(1)
	}
}
