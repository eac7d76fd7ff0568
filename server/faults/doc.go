// Package faults holds the tests that put a whole server through bad luck and
// bad input. Those that need a real process are in cmd/dossier. See docs/faults.md.
package faults
