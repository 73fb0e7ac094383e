// Package field holds the tests that need large programs, one subdirectory for
// each topic. They have the build tag "field", and `make field` runs them.
//
// A topic names what it needs in these files, which `scripts/setup field` reads:
//
//	needs.txt          Debian packages, each as PROGRAM-OR-FILE:PACKAGE
//	package-lock.json  npm packages, installed into the topic's node_modules
//	conda.txt          conda-forge packages, installed into the topic's .conda
//	unpack.txt         Debian packages, unpacked into the topic's .debian and not installed
//	modules.txt        Go modules, each as PATH@VERSION, downloaded into Go's cache
package field
