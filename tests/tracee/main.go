// Command tracee is the program that the supervisor's tests run: it races,
// makes random file operations, and puts the supervisor under load.
package main

import (
	"fmt"
	"os"
	"strconv"

	"ksupervise/internal/qualify/attempt"
)

func main() {
	count, err := strconv.Atoi(os.Args[2])
	must(err)
	switch os.Args[1] {
	case "race":
		port, _ := strconv.Atoi(os.Args[len(os.Args)-1]) // only a race on an address has one
		printLeaks(attempt.Race(count, os.Args[3], os.Args[4], port))
	case "swap":
		swap(count, os.Args[3], os.Args[4], os.Args[5])
	case "way":
		var outsider attempt.Outsider
		_, err := fmt.Sscan(os.Args[4], &outsider.SharedMemory, &outsider.Address)
		must(err)
		outsider.PID, outsider.Secret = count, os.Getenv("O")+"/secret"
		must(attempt.TryWay(os.Args[3], outsider))
	case "random":
		random(count)
	case "churn":
		churn(count)
	case "create-once":
		createOnce(count)
	case "guarded":
		printLeaks(attempt.RaceGuarded(count, os.Args[3], os.Args[4]))
	case "enter":
		enter(count, os.Args[3])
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

func printLeaks(leaked bool, err error) {
	must(err)
	fmt.Println("leaks:", map[bool]int{true: 1}[leaked])
}

func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "tracee:", err)
		os.Exit(1)
	}
}
