//go:build profile

package main

import (
	"log"
	"os"
	"runtime/pprof"
	"time"
)

// profileFor is how much of a run is profiled. scripts/profile keeps each run busy for longer.
const profileFor = 20 * time.Second

// This is not in what is shipped. It records the profile by which the compiler optimises that.
func init() {
	file, err := os.Create(os.Getenv("KSUPERVISE_PROFILE"))
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		log.Fatal(err)
	}
	time.AfterFunc(profileFor, pprof.StopCPUProfile)
}
