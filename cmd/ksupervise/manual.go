//go:build manual

package main

import "ksupervise/packaging/manual"

func init() { buildCommands = append(buildCommands, manual.Command()) }
