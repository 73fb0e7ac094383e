//go:build manual

package main

import "ksupervise/packaging/manual"

func init() { commands = append(commands, manual.Command) }
