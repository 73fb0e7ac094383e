package main

import "strconv"

// An exitError ends the program with that status. Whatever there was to say has been said.
type exitError int

func (e exitError) Error() string { return "exit status " + strconv.Itoa(int(e)) }
